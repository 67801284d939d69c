package dev.junco.chat.ui

import androidx.compose.foundation.layout.Arrangement
import androidx.compose.foundation.layout.Column
import androidx.compose.foundation.layout.Row
import androidx.compose.foundation.layout.fillMaxWidth
import androidx.compose.foundation.layout.padding
import androidx.compose.material3.Button
import androidx.compose.material3.Card
import androidx.compose.material3.CardDefaults
import androidx.compose.material3.LinearProgressIndicator
import androidx.compose.material3.MaterialTheme
import androidx.compose.material3.OutlinedButton
import androidx.compose.material3.Text
import androidx.compose.runtime.Composable
import androidx.compose.runtime.DisposableEffect
import androidx.compose.ui.Modifier
import androidx.compose.ui.platform.LocalContext
import androidx.compose.ui.platform.LocalView
import androidx.compose.ui.unit.dp
import dev.junco.chat.Benchmark
import dev.junco.chat.BenchmarkResult
import dev.junco.chat.Model
import dev.junco.chat.oneDecimal

@Composable
fun BenchmarkScreen(benchmark: Benchmark, model: Model, onBack: () -> Unit) {
    val context = LocalContext.current
    val view = LocalView.current
    DisposableEffect(benchmark.isRunning) {
        view.keepScreenOn = benchmark.isRunning // a hidden app gets less memory and slower cores
        onDispose { view.keepScreenOn = false }
    }
    Page(title = "Benchmark", onBack = onBack) {
        val result = benchmark.result
        val name = model.stored?.name
        when {
            result != null -> Results(result)
            name == null -> Note("There is no model to time yet.")
            else -> Note("Times how fast $name reads a prompt and writes. Unplug the phone and let it cool first.")
        }
        benchmark.problem?.let { Problem(it) }
        if (benchmark.isRunning) {
            LinearProgressIndicator(progress = { benchmark.progress }, modifier = Modifier.fillMaxWidth())
        }
        Row(horizontalArrangement = Arrangement.spacedBy(12.dp)) {
            if (result != null) Button(onClick = { context.share(result.text) }) { Text("Share") }
            when {
                benchmark.isRunning -> OutlinedButton(onClick = { benchmark.stop() }) { Text("Stop") }
                result != null -> OutlinedButton(onClick = { benchmark.start() }) { Text("Run again") }
                else -> Button(onClick = { benchmark.start() }, enabled = name != null) { Text("Run") }
            }
        }
    }
}

@Composable
private fun Results(result: BenchmarkResult) {
    Row(horizontalArrangement = Arrangement.spacedBy(12.dp)) {
        Figure("Prefill", result.prefill, Modifier.weight(1f))
        Figure("Decode", result.decode, Modifier.weight(1f))
    }
    for ((name, value) in result.details) {
        Row(Modifier.padding(horizontal = 4.dp)) {
            Note(name, Modifier.weight(1f))
            Text(value, Modifier.weight(2.2f), style = MaterialTheme.typography.bodyMedium)
        }
    }
}

@Composable
private fun Figure(name: String, tokensPerSecond: Double, modifier: Modifier) {
    Card(modifier, colors = CardDefaults.cardColors(containerColor = MaterialTheme.colorScheme.primaryContainer)) {
        Column(Modifier.padding(16.dp)) {
            Text(name, style = MaterialTheme.typography.titleSmall)
            Text(tokensPerSecond.oneDecimal(), style = MaterialTheme.typography.headlineLarge)
            Text("tokens a second", style = MaterialTheme.typography.bodySmall)
        }
    }
}
