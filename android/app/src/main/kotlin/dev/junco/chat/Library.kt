package dev.junco.chat

import android.content.Context
import android.net.Uri
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import dev.junco.android.ModelStore
import dev.junco.android.cancelDownload
import dev.junco.android.downloadInBackground
import dev.junco.android.import
import dev.junco.store.ModelState
import dev.junco.store.RemoteFile
import dev.junco.store.StoredModel
import kotlinx.coroutines.Job

val StoredModel.canChat get() = state == ModelState.READY && info?.hasChatTemplate == true

/** The models on the device, and the ways to get more. */
class Library(private val context: Context, private val work: Work) {
    val store = ModelStore(context)

    /** Null until the first look. */
    var models by mutableStateOf<List<StoredModel>?>(null)
    var wifiOnly by mutableStateOf(true)
    var problem by mutableStateOf<String?>(null)
    private var importing: Job? = null

    /** adb takes the directory by this name, whatever the device calls it. */
    val pushCommand = "adb push model.gguf /sdcard/Android/data/${context.packageName}/files/"

    fun import(uri: Uri) {
        importing = act { store.import(context, uri) }
    }

    fun download(files: () -> List<RemoteFile>) = act {
        files().forEach { store.downloadInBackground(context, it, wifiOnly) }
    }

    fun delete(model: StoredModel) = act {
        if (!model.file.exists() && model.remote == null) importing?.cancel()
        store.cancelDownload(context, model.name)
        store.delete(model.name)
    }

    private fun act(block: suspend () -> Unit) = work.launch(onFailure = { problem = it }) {
        problem = null
        block()
    }
}
