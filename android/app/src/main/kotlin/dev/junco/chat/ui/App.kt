package dev.junco.chat.ui

import android.content.Context
import android.content.Intent
import androidx.activity.compose.BackHandler
import androidx.compose.foundation.isSystemInDarkTheme
import androidx.compose.material3.MaterialTheme
import androidx.compose.runtime.Composable
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.saveable.rememberSaveable
import androidx.compose.runtime.saveable.rememberSaveableStateHolder
import androidx.compose.runtime.setValue
import dev.junco.chat.AppState

enum class Screen { CHAT, MODELS, BENCHMARK }

@Composable
fun App(state: AppState, first: Screen) {
    var screen by rememberSaveable { mutableStateOf(first) }
    val back = { screen = Screen.CHAT }
    BackHandler(enabled = screen != Screen.CHAT, onBack = back)
    MaterialTheme(colorScheme = if (isSystemInDarkTheme()) DARK else LIGHT) {
        rememberSaveableStateHolder().SaveableStateProvider(screen) {
            when (screen) {
                Screen.CHAT -> ChatScreen(state, go = { screen = it })
                Screen.MODELS -> ModelsScreen(state.library, state.model, onBack = back)
                Screen.BENCHMARK -> BenchmarkScreen(state.benchmark, state.model, onBack = back)
            }
        }
    }
}

fun Context.share(text: String) {
    val intent = Intent(Intent.ACTION_SEND)
        .setType("text/plain")
        .putExtra(Intent.EXTRA_TEXT, text)
    startActivity(Intent.createChooser(intent, null))
}
