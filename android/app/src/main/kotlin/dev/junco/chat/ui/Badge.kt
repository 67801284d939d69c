package dev.junco.chat.ui

import androidx.compose.foundation.clickable
import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.padding
import androidx.compose.foundation.rememberScrollState
import androidx.compose.foundation.verticalScroll
import androidx.compose.material3.AlertDialog
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.Surface
import androidx.compose.material3.Text
import androidx.compose.material3.TextButton
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.remember
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.setValue
import androidx.compose.ui.Modifier
import androidx.compose.ui.text.style.TextOverflow
import androidx.compose.ui.unit.dp
import dev.junco.Engine
import dev.junco.PlacementRow
import dev.junco.chat.Chat
import dev.junco.chat.doubts
import dev.junco.chat.hasFallback
import dev.junco.chat.label
import dev.junco.chat.oneDecimal
import dev.junco.chat.reasons
import dev.junco.chat.sizeLabel

/** The speed, the memory, and where the model has really run. A tap tells more. */
@Composable
fun Badge(engine: Engine, chat: Chat) {
    var showsDetails by rememberSaveable { mutableStateOf(false) }
    // A figure that changes with every token cannot be read.
    val step = chat.current?.run { (answer.length + thought.length + 31) / 32 }
    val rows = remember(engine, chat.exchanges?.size, step) { engine.placement() }
    val text = remember(engine, rows, chat.exchanges?.size) {
        val memory = engine.memory()
        listOfNotNull(
            chat.tokensPerSecond?.takeIf { rows.isNotEmpty() }?.let { "${it.oneDecimal()} tok/s" },
            sizeLabel(memory.residentBytes),
            "streaming".takeIf { memory.streamedWeightBytes > 0 },
            if (rows.isEmpty()) "ready" else rows.label(),
        ).joinToString(" · ")
    }
    val colors = MaterialTheme.colorScheme
    Surface(
        modifier = Modifier.clickable(onClickLabel = "Show where it ran") { showsDetails = true },
        shape = MaterialTheme.shapes.small,
        color = if (rows.hasFallback) colors.error else colors.tertiaryContainer,
    ) {
        Text(
            text = text,
            modifier = Modifier.padding(horizontal = 8.dp, vertical = 2.dp),
            maxLines = 1,
            overflow = TextOverflow.StartEllipsis, // so that a fallback stays in view
            style = MaterialTheme.typography.labelMedium,
        )
    }
    if (showsDetails) PlacementDialog(rows, onClose = { showsDetails = false })
}

@Composable
private fun PlacementDialog(rows: List<PlacementRow>, onClose: () -> Unit) {
    AlertDialog(
        onDismissRequest = onClose,
        confirmButton = { TextButton(onClick = onClose) { Text("OK") } },
        title = { Text("Where it ran") },
        text = {
            Column(Modifier.verticalScroll(rememberScrollState()), verticalArrangement = Arrangement.spacedBy(16.dp)) {
                if (rows.isEmpty()) Note("Nothing has run yet.")
                for (onOneDevice in rows.groupBy { it.device }.values) DeviceRows(onOneDevice)
            }
        },
    )
}

@Composable
private fun DeviceRows(rows: List<PlacementRow>) {
    val colors = MaterialTheme.colorScheme
    Column(verticalArrangement = Arrangement.spacedBy(4.dp)) {
        Text("${rows.first().device.label} · ${rows.first().deviceName}", style = MaterialTheme.typography.titleSmall)
        for ((phase, parts) in rows.groupBy(keySelector = { it.phase }, valueTransform = { it.part })) {
            Note("$phase: ${parts.joinToString()}".replaceFirstChar(Char::uppercase))
        }
        for (reason in rows.reasons() + rows.doubts()) {
            Text(reason, color = if (rows.hasFallback) colors.error else colors.onSurfaceVariant)
        }
    }
}
