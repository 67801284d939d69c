package dev.junco.consumer

import android.app.Activity
import android.os.Bundle
import android.widget.TextView
import ask
import dev.junco.JuncoException
import kotlinx.coroutines.MainScope
import kotlinx.coroutines.cancel
import kotlinx.coroutines.launch

class AskActivity : Activity() {
    private val scope = MainScope()

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        val view = TextView(this)
        setContentView(view)
        scope.launch {
            try {
                ask("${getExternalFilesDir(null)}/model.gguf", "Why do birds migrate?", view::append)
            } catch (failure: JuncoException) {
                view.text = failure.message
            }
        }
    }

    override fun onDestroy() {
        scope.cancel()
        super.onDestroy()
    }
}
