package dev.junco.chat.ui

import androidx.activity.compose.rememberLauncherForActivityResult
import androidx.activity.result.contract.ActivityResultContracts.OpenDocument
import androidx.compose.foundation.clickable
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.selection.toggleable
import androidx.compose.foundation.text.KeyboardOptions
import androidx.compose.material.icons.Icons
import androidx.compose.material.icons.outlined.Delete
import androidx.compose.material3.Card
import androidx.compose.material3.CardDefaults
import androidx.compose.material3.FilledTonalButton
import androidx.compose.material3.Icon
import androidx.compose.material3.IconButton
import androidx.compose.material3.LinearProgressIndicator
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.OutlinedButton
import androidx.compose.material3.OutlinedTextField
import androidx.compose.material3.Switch
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.semantics.Role
import androidx.compose.ui.text.input.KeyboardType
import androidx.compose.ui.unit.dp
import dev.junco.ModelInfo
import dev.junco.chat.Library
import dev.junco.chat.Model
import dev.junco.chat.canChat
import dev.junco.chat.sizeLabel
import dev.junco.store.ModelAlias
import dev.junco.store.ModelState
import dev.junco.store.RemoteFile
import dev.junco.store.StoredModel

/** What a browser shows on Hugging Face is the file's page. */
private val FILE_PAGE = Regex("(huggingface\\.co/[^/]+/[^/]+)/blob/")

@Composable
fun ModelsScreen(library: Library, model: Model, onBack: () -> Unit) {
    val models = library.models.orEmpty()
    val names = models.map { it.name }
    val picker = rememberLauncherForActivityResult(OpenDocument()) { uri ->
        if (uri != null) library.import(uri)
    }
    Page(title = "Models", onBack = onBack) {
        if (models.isNotEmpty()) Heading("On this device")
        for (stored in models) {
            ModelCard(stored, isChosen = stored.name == model.stored?.name, library) {
                model.choose(stored)
                onBack()
            }
        }

        Heading("Download")
        for (offer in ModelAlias.all) {
            if (offer.files.any { it.name !in names }) OfferRow(offer, library)
        }
        AddressRow(library)
        WifiSwitch(library)
        library.problem?.let { Problem(it, onDismiss = { library.problem = null }) }

        Heading("Bring your own")
        Command(library.pushCommand)
        OutlinedButton(onClick = { picker.launch(arrayOf("*/*")) }) { Text("Import a file") }
    }
}

@Composable
private fun Heading(text: String) {
    Text(
        text = text,
        modifier = Modifier.padding(top = 4.dp),
        color = MaterialTheme.colorScheme.primary,
        style = MaterialTheme.typography.titleSmall,
    )
}

@Composable
private fun OfferRow(offer: ModelAlias, library: Library) {
    Row(verticalAlignment = Alignment.CenterVertically) {
        Column(Modifier.weight(1f).padding(end = 8.dp)) {
            Text(offer.title)
            Note("${offer.gigabytes} GB · ${offer.note}")
        }
        FilledTonalButton(onClick = { library.download { offer.files } }) { Text("Get") }
    }
}

@Composable
private fun AddressRow(library: Library) {
    var address by rememberSaveable { mutableStateOf("") }

    fun download() = library.download {
        val file = RemoteFile(address.replace(FILE_PAGE, "$1/resolve/"))
        address = "" // only once it has been accepted
        listOf(file)
    }

    Row(horizontalArrangement = Arrangement.spacedBy(8.dp), verticalAlignment = Alignment.CenterVertically) {
        OutlinedTextField(
            value = address,
            onValueChange = { address = it },
            modifier = Modifier.weight(1f),
            placeholder = { Text("Address of a model file") },
            keyboardOptions = KeyboardOptions(keyboardType = KeyboardType.Uri),
            singleLine = true,
        )
        FilledTonalButton(onClick = { download() }, enabled = address.isNotBlank()) { Text("Get") }
    }
}

@Composable
private fun WifiSwitch(library: Library) {
    Row(
        modifier = Modifier.toggleable(library.wifiOnly, role = Role.Switch) { library.wifiOnly = it },
        verticalAlignment = Alignment.CenterVertically,
    ) {
        Text("Only on Wi-Fi", Modifier.weight(1f))
        Switch(checked = library.wifiOnly, onCheckedChange = null)
    }
}

@Composable
private fun ModelCard(stored: StoredModel, isChosen: Boolean, library: Library, onChoose: () -> Unit) {
    var asksToDelete by rememberSaveable(stored.name) { mutableStateOf(false) }
    val colors = MaterialTheme.colorScheme
    val background = if (isChosen) colors.primaryContainer else colors.surfaceContainerHighest
    Card(colors = CardDefaults.cardColors(containerColor = background)) {
        Row(
            modifier = Modifier
                .clickable(enabled = stored.canChat, onClick = onChoose)
                .padding(start = 16.dp, end = 4.dp),
            verticalAlignment = Alignment.CenterVertically,
        ) {
            Column(Modifier.weight(1f).padding(vertical = 12.dp), verticalArrangement = Arrangement.spacedBy(4.dp)) {
                Text(stored.name, style = MaterialTheme.typography.titleSmall)
                Note(if (isChosen) "In use · ${summaryOf(stored)}" else summaryOf(stored))
                problemOf(stored, library)?.let {
                    Text(it, color = colors.error, style = MaterialTheme.typography.bodySmall)
                }
                if (stored.state == ModelState.COPYING || stored.state == ModelState.DOWNLOADING) {
                    LinearProgressIndicator(progress = { progressOf(stored) }, modifier = Modifier.fillMaxWidth())
                }
            }
            val remote = stored.remote
            if (remote != null && stored.state == ModelState.WAITING) {
                TextButton(onClick = { library.download { listOf(remote) } }) { Text("Retry") }
            }
            IconButton(onClick = { asksToDelete = true }) { Icon(Icons.Outlined.Delete, "Delete ${stored.name}") }
        }
    }
    if (asksToDelete) {
        ConfirmDeletion(
            title = "Delete this file?",
            text = stored.name,
            onClose = { asksToDelete = false },
            onDelete = { library.delete(stored) },
        )
    }
}

private fun progressOf(stored: StoredModel): Float {
    val whole = stored.wholeBytes ?: 0
    return if (whole > 0) stored.sizeBytes.toFloat() / whole else 0f
}

/** As a sentence, and without the paths, which a card has no room for. */
private fun problemOf(stored: StoredModel, library: Library): String? {
    val problem = stored.problem ?: return null
    val text = problem
        .replace("'${stored.file}'", "It")
        .replace("${library.store.directory}/", "")
        .replaceFirstChar(Char::uppercase)
    return "$text."
}

private fun summaryOf(stored: StoredModel): String {
    val size = sizeLabel(stored.sizeBytes)
    val share = stored.wholeBytes?.let { "$size of ${sizeLabel(it)}" } ?: size
    val waiting = if (stored.problem == null) "Waiting for a network" else "Stopped"
    return when (stored.state) {
        ModelState.READY -> "$size · ${abilitiesOf(stored)}"
        ModelState.COPYING -> "Copying · $share"
        ModelState.DOWNLOADING -> "Downloading · $share"
        ModelState.WAITING -> if (stored.sizeBytes > 0) "$waiting · $share" else waiting
        ModelState.CUT_OFF -> "Cut off · $share"
        ModelState.DAMAGED -> "Damaged"
        else -> "Not supported"
    }
}

private fun builtInAbilitiesOf(info: ModelInfo) = listOfNotNull(
    "text",
    "photos".takeIf { info.hasImageEncoder },
    "voice".takeIf { info.hasAudioEncoder },
).joinToString(postfix = " through LiteRT-LM")

private fun abilitiesOf(stored: StoredModel) = when {
    stored.isMmproj -> "image and audio encoders"
    !stored.canChat -> "no chat template"
    stored.info?.isLiteRtLm == true -> builtInAbilitiesOf(stored.info!!)
    stored.mmproj != null -> "text, photos and voice"
    stored.info?.takesMmproj == true -> "add its mmproj for photos and voice"
    else -> "text"
}
