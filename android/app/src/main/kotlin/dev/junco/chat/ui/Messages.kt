package dev.junco.chat.ui

import android.graphics.ImageDecoder
import androidx.compose.foundation.Image
import androidx.compose.foundation.clickable
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.PaddingValues
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.fillMaxSize
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.height
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.layout.size
import androidx.compose.foundation.lazy.LazyColumn
import androidx.compose.foundation.lazy.rememberLazyListState
import androidx.compose.foundation.text.selection.SelectionContainer
import androidx.compose.material.icons.Icons
import androidx.compose.material.icons.filled.KeyboardArrowDown
import androidx.compose.material.icons.filled.KeyboardArrowUp
import androidx.compose.material3.CircularProgressIndicator
import androidx.compose.material3.Icon
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.Surface
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.LaunchedEffect
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.produceState
import androidx.compose.runtime.remember
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Alignment
import androidx.compose.ui.Modifier
import androidx.compose.ui.draw.clip
import androidx.compose.ui.graphics.ImageBitmap
import androidx.compose.ui.graphics.asImageBitmap
import androidx.compose.ui.unit.Dp
import androidx.compose.ui.unit.dp
import dev.junco.chat.Chat
import dev.junco.chat.Exchange
import dev.junco.chat.oneDecimal
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import java.io.File

/** Laid out from the bottom, so that it follows a growing answer by itself. */
@Composable
fun Messages(chat: Chat) {
    val all = chat.exchanges.orEmpty() + listOfNotNull(chat.current)
    val list = rememberLazyListState()
    val isAnswering = chat.current != null
    LaunchedEffect(all.size) { list.scrollToItem(0) }
    LazyColumn(
        modifier = Modifier.fillMaxSize(),
        state = list,
        contentPadding = PaddingValues(horizontal = 16.dp, vertical = 8.dp),
        reverseLayout = true,
        verticalArrangement = Arrangement.spacedBy(20.dp, Alignment.Top),
    ) {
        items(all.size, key = { all.size - it }) { fromEnd ->
            val exchange = all[all.lastIndex - fromEnd]
            val isLive = fromEnd == 0 && isAnswering
            val isRecording = isLive && chat.microphone != null
            Column(Modifier.fillMaxWidth(), verticalArrangement = Arrangement.spacedBy(10.dp)) {
                Question(exchange, isRecording, Modifier.align(Alignment.End).padding(start = 48.dp))
                if (!isRecording) Answer(exchange, chat.activity.takeIf { isLive })
                if (fromEnd == 0 && !isLive && chat.unseenMessages > 0) {
                    Note("The chat is long, so the model no longer sees its first ${chat.unseenMessages} messages.")
                }
            }
        }
    }
}

@Composable
private fun Question(exchange: Exchange, isRecording: Boolean, modifier: Modifier) {
    Column(modifier, verticalArrangement = Arrangement.spacedBy(6.dp), horizontalAlignment = Alignment.End) {
        exchange.photo?.let { Photo(it, height = 160.dp) }
        if (exchange.voice == null && exchange.question.isEmpty()) return@Column
        Surface(shape = MaterialTheme.shapes.large, color = MaterialTheme.colorScheme.primaryContainer) {
            Column(Modifier.padding(14.dp, 10.dp), verticalArrangement = Arrangement.spacedBy(4.dp)) {
                exchange.voice?.let { Voice(it, isRecording) }
                if (exchange.question.isNotEmpty()) SelectionContainer { Text(exchange.question) }
            }
        }
    }
}

@Composable
private fun Voice(file: File, isRecording: Boolean) {
    val label = remember(file, isRecording) {
        if (isRecording) "Recording" else "${(file.length() / 32_000.0).oneDecimal()} s"
    }
    Row(horizontalArrangement = Arrangement.spacedBy(6.dp), verticalAlignment = Alignment.CenterVertically) {
        Icon(OwnIcons.Microphone, contentDescription = "Voice", modifier = Modifier.size(18.dp))
        Text(label)
    }
}

/** `activity` is null once the answer has ended. */
@Composable
private fun Answer(exchange: Exchange, activity: String?) {
    var showsThought by rememberSaveable { mutableStateOf(false) }
    val isThinking = activity != null && exchange.answer.isEmpty()
    if (exchange.thought.isNotBlank()) {
        Row(Modifier.clickable { showsThought = !showsThought }, verticalAlignment = Alignment.CenterVertically) {
            Note(if (isThinking) "Thinking" else "Thoughts")
            val arrow = if (showsThought) Icons.Filled.KeyboardArrowUp else Icons.Filled.KeyboardArrowDown
            Icon(arrow, contentDescription = null)
        }
        if (showsThought || isThinking) Note(exchange.thought.trim(), Modifier.padding(start = 12.dp))
    } else if (isThinking) {
        Row(horizontalArrangement = Arrangement.spacedBy(10.dp), verticalAlignment = Alignment.CenterVertically) {
            CircularProgressIndicator(Modifier.size(16.dp), strokeWidth = 2.dp)
            Note(activity.orEmpty())
        }
    }
    if (exchange.answer.isNotEmpty()) {
        val code = MaterialTheme.colorScheme.surfaceContainerHigh
        val styled = remember(exchange.answer, code) { markdown(exchange.answer, code) }
        SelectionContainer { Text(styled) }
    }
    if (activity == null) exchange.ending?.let { Note(it) }
}

@Composable
fun Photo(file: File, height: Dp) {
    val decoded by produceState<ImageBitmap?>(initialValue = null, file) {
        value = withContext(Dispatchers.IO) { runCatching { thumbnailOf(file) }.getOrNull() }
    }
    val image = decoded
    if (image == null) {
        Icon(OwnIcons.Photo, contentDescription = null, modifier = Modifier.height(height))
    } else {
        Image(image, contentDescription = "Photo", modifier = Modifier.height(height).clip(MaterialTheme.shapes.large))
    }
}

private fun thumbnailOf(file: File): ImageBitmap {
    val bitmap = ImageDecoder.decodeBitmap(ImageDecoder.createSource(file)) { decoder, info, _ ->
        val longerSide = maxOf(info.size.width, info.size.height)
        decoder.allocator = ImageDecoder.ALLOCATOR_SOFTWARE
        decoder.setTargetSampleSize(maxOf(1, longerSide / 640))
    }
    return bitmap.asImageBitmap()
}
