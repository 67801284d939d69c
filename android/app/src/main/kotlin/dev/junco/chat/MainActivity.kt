package dev.junco.chat

import android.os.Bundle
import androidx.activity.ComponentActivity
import androidx.activity.compose.setContent
import androidx.activity.enableEdgeToEdge
import androidx.lifecycle.Lifecycle
import androidx.lifecycle.lifecycleScope
import androidx.lifecycle.repeatOnLifecycle
import dev.junco.chat.ui.App
import dev.junco.chat.ui.Screen
import kotlinx.coroutines.launch

class MainActivity : ComponentActivity() {
    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        enableEdgeToEdge()
        val state = appState
        // From tools/phone.py.
        val benchmarked = intent.getStringExtra("benchmark").takeIf { savedInstanceState == null }
        if (benchmarked != null) state.benchmark.start(benchmarked, intent.getStringExtra("device"))
        lifecycleScope.launch { repeatOnLifecycle(Lifecycle.State.STARTED) { state.watchModels() } }
        setContent { App(state, if (benchmarked != null) Screen.BENCHMARK else Screen.CHAT) }
    }
}
