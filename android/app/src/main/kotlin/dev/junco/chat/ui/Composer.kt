package dev.junco.chat.ui

import android.Manifest
import androidx.activity.compose.rememberLauncherForActivityResult
import androidx.activity.result.PickVisualMediaRequest
import androidx.activity.result.contract.ActivityResultContracts.PickVisualMedia
import androidx.activity.result.contract.ActivityResultContracts.RequestPermission
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.size
import androidx.compose.foundation.text.KeyboardOptions
import androidx.compose.material.icons.Icons
import androidx.compose.material.icons.automirrored.filled.Send
import androidx.compose.material.icons.filled.Close
import androidx.compose.material3.FilledIconButton
import androidx.compose.material3.Icon
import androidx.compose.material3.IconButton
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.OutlinedTextField
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.text.input.KeyboardCapitalization
import androidx.compose.ui.unit.dp
import dev.junco.EngineInfo
import dev.junco.chat.Chat
import java.io.File

/** `engine` is null while the model loads, when one may already type. */
@Composable
fun Composer(chat: Chat, engine: EngineInfo?) {
    var draft by rememberSaveable { mutableStateOf("") }
    var photo by rememberSaveable { mutableStateOf<File?>(null) }
    val isListening = chat.microphone != null

    fun send(listens: Boolean) {
        chat.send(draft.trim(), photo, listens)
        draft = ""
        photo = null
    }

    fun replacePhoto(next: File?) {
        photo?.delete()
        photo = next
    }

    val picker = rememberLauncherForActivityResult(PickVisualMedia()) { uri ->
        if (uri != null) chat.keepPhoto(uri, onKept = ::replacePhoto)
    }
    val permission = rememberLauncherForActivityResult(RequestPermission()) { isGranted ->
        if (isGranted) {
            send(listens = true)
        } else {
            chat.problem = "junco may not use the microphone. Allow it in Android's settings."
        }
    }
    Column(Modifier.padding(horizontal = 12.dp, vertical = 8.dp), verticalArrangement = Arrangement.spacedBy(8.dp)) {
        photo?.let { file ->
            Row {
                Photo(file, height = 72.dp)
                IconButton(onClick = { replacePhoto(null) }) { Icon(Icons.Filled.Close, "Remove the photo") }
            }
        }
        Row(horizontalArrangement = Arrangement.spacedBy(8.dp), verticalAlignment = Alignment.Bottom) {
            OutlinedTextField(
                value = draft,
                onValueChange = { draft = it },
                modifier = Modifier.weight(1f),
                readOnly = isListening,
                placeholder = { Text(if (isListening) "Listening…" else "Message") },
                trailingIcon = {
                    MediaButtons(
                        chat = chat,
                        engine = engine,
                        onPhoto = { picker.launch(PickVisualMediaRequest(PickVisualMedia.ImageOnly)) },
                        onSpeak = { permission.launch(Manifest.permission.RECORD_AUDIO) },
                    )
                },
                keyboardOptions = KeyboardOptions(capitalization = KeyboardCapitalization.Sentences),
                maxLines = 5,
                shape = MaterialTheme.shapes.extraLarge,
            )
            val canSend = engine != null && (draft.isNotBlank() || photo != null)
            SendButton(chat, canSend, onSend = { send(listens = false) })
        }
    }
}

@Composable
private fun MediaButtons(chat: Chat, engine: EngineInfo?, onPhoto: () -> Unit, onSpeak: () -> Unit) {
    Row {
        if (chat.microphone != null) {
            IconButton(onClick = chat::stop) { Icon(Icons.Filled.Close, "Stop") }
        } else if (chat.current == null && engine != null) {
            if (engine.takesImages) IconButton(onClick = onPhoto) { Icon(OwnIcons.Photo, "Add a photo") }
            if (engine.takesAudio) IconButton(onClick = onSpeak) { Icon(OwnIcons.Microphone, "Speak") }
        }
    }
}

/** While the model answers, it is the button that stops it. */
@Composable
private fun SendButton(chat: Chat, canSend: Boolean, onSend: () -> Unit) {
    val microphone = chat.microphone
    val size = Modifier.size(56.dp)
    when {
        microphone != null -> FilledIconButton(onClick = microphone::stop, modifier = size) {
            Icon(Icons.AutoMirrored.Filled.Send, "Send the recording")
        }

        chat.current != null -> FilledIconButton(onClick = chat::stop, modifier = size) {
            Icon(OwnIcons.Stop, "Stop")
        }

        else -> FilledIconButton(onClick = onSend, modifier = size, enabled = canSend) {
            Icon(Icons.AutoMirrored.Filled.Send, "Send")
        }
    }
}
