package dev.junco.chat.ui

import androidx.compose.foundation.Image
import androidx.compose.foundation.clickable
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Box
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.ColumnScope
import androidx.compose.foundation.layout.WindowInsets
import androidx.compose.foundation.layout.fillMaxSize
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.safeDrawing
import androidx.compose.foundation.layout.size
import androidx.compose.foundation.rememberScrollState
import androidx.compose.foundation.verticalScroll
import androidx.compose.material.icons.Icons
import androidx.compose.material.icons.filled.Check
import androidx.compose.material.icons.filled.MoreVert
import androidx.compose.material3.Button
import androidx.compose.material3.DropdownMenu
import androidx.compose.material3.DropdownMenuItem
import androidx.compose.material3.ExperimentalMaterial3Api
import androidx.compose.material3.HorizontalDivider
import androidx.compose.material3.Icon
import androidx.compose.material3.IconButton
import androidx.compose.material3.LinearProgressIndicator
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.Scaffold
import androidx.compose.material3.Text
import androidx.compose.material3.TopAppBar
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.remember
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.platform.LocalContext
import androidx.compose.ui.res.painterResource
import androidx.compose.ui.text.style.TextOverflow
import androidx.compose.ui.unit.dp
import dev.junco.chat.AppState
import dev.junco.chat.Chat
import dev.junco.chat.Library
import dev.junco.chat.Model
import dev.junco.chat.Place
import dev.junco.chat.R

@OptIn(ExperimentalMaterial3Api::class)
@Composable
fun ChatScreen(state: AppState, go: (Screen) -> Unit) {
    val model = state.model
    val chat = state.chat
    val margin = Modifier.padding(horizontal = 16.dp, vertical = 8.dp)
    Scaffold(
        topBar = {
            TopAppBar(
                title = { Title(model, chat, onClick = { go(Screen.MODELS) }) },
                actions = { Menu(model, chat, go) },
            )
        },
        contentWindowInsets = WindowInsets.safeDrawing,
    ) { padding ->
        Column(Modifier.padding(padding)) {
            if (model.stored != null && model.engine == null && model.problem == null) {
                LinearProgressIndicator(
                    progress = { model.progress },
                    modifier = Modifier.fillMaxWidth().padding(horizontal = 16.dp),
                )
                Note("Loading the model", margin)
            }
            model.problem?.let { Problem(it, margin) }
            chat.problem?.let { Problem(it, margin, onDismiss = { chat.problem = null }) }
            Box(Modifier.weight(1f)) {
                val isEmpty = chat.exchanges.isNullOrEmpty() && chat.current == null
                when {
                    state.library.models == null || chat.exchanges == null -> {}
                    model.stored == null -> NoModel(state.library, onModels = { go(Screen.MODELS) })
                    isEmpty -> Welcome("Ask anything") { Note("It all stays on this device.") }
                    else -> Messages(chat)
                }
            }
            if (model.stored != null) Composer(chat, model.engine?.takeIf { it.isInitialized }?.info)
        }
    }
}

@Composable
private fun Title(model: Model, chat: Chat, onClick: () -> Unit) {
    Column(
        modifier = Modifier.clickable(onClickLabel = "Choose a model", onClick = onClick),
        verticalArrangement = Arrangement.spacedBy(2.dp),
    ) {
        Text(
            text = model.stored?.file?.nameWithoutExtension ?: "junco",
            maxLines = 1,
            overflow = TextOverflow.Ellipsis,
            style = MaterialTheme.typography.titleMedium,
        )
        model.engine?.let { Badge(it, chat) }
    }
}

@Composable
private fun NoModel(library: Library, onModels: () -> Unit) {
    Welcome("No model yet") {
        Note("Push a GGUF or .litertlm file, and it opens here.")
        Command(library.pushCommand)
        Button(onClick = onModels) {
            Text(if (library.models.isNullOrEmpty()) "Download or import one" else "See the models")
        }
    }
}

@Composable
private fun Welcome(title: String, content: @Composable ColumnScope.() -> Unit) {
    Column(
        modifier = Modifier.fillMaxSize().verticalScroll(rememberScrollState()).padding(24.dp),
        verticalArrangement = Arrangement.spacedBy(12.dp, Alignment.CenterVertically),
        horizontalAlignment = Alignment.CenterHorizontally,
    ) {
        Image(painterResource(R.drawable.bird), contentDescription = null, modifier = Modifier.size(88.dp))
        Text(title, style = MaterialTheme.typography.headlineSmall)
        content()
    }
}

@Composable
private fun Menu(model: Model, chat: Chat, go: (Screen) -> Unit) {
    val context = LocalContext.current
    var isOpen by remember { mutableStateOf(false) }
    var asksToClear by rememberSaveable { mutableStateOf(false) }

    @Composable
    fun Item(name: String, isEnabled: Boolean = true, isChecked: Boolean = false, action: () -> Unit) {
        DropdownMenuItem(
            text = { Text(name) },
            onClick = {
                action()
                isOpen = false
            },
            trailingIcon = { if (isChecked) Icon(Icons.Filled.Check, contentDescription = "On") },
            enabled = isEnabled,
        )
    }

    IconButton(onClick = { isOpen = true }) { Icon(Icons.Filled.MoreVert, contentDescription = "Menu") }
    DropdownMenu(expanded = isOpen, onDismissRequest = { isOpen = false }) {
        Item("New chat", isEnabled = !chat.exchanges.isNullOrEmpty() && chat.current == null) { asksToClear = true }
        if (model.stored?.info?.canThink == true) {
            Item("Think first", isChecked = chat.thinks) { chat.thinks = !chat.thinks }
        }
        HorizontalDivider()
        for (place in Place.entries) Item(place.title, isChecked = place == model.place) { model.choose(place) }
        HorizontalDivider()
        Item("Models") { go(Screen.MODELS) }
        Item("Benchmark") { go(Screen.BENCHMARK) }
        Item("Share diagnostics") { context.share(model.diagnostics) }
    }
    if (asksToClear) {
        ConfirmDeletion(
            title = "Start a new chat?",
            text = "This one will be deleted, with its photos and recordings.",
            onClose = { asksToClear = false },
            onDelete = chat::clear,
        )
    }
}
