package dev.junco.android

import android.content.ContentResolver
import android.content.Context
import android.net.Uri
import android.provider.OpenableColumns
import dev.junco.store.ModelStore
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext
import java.io.File

/** The store in the app's external files directory, which this makes, so that `adb push` can write to it. */
public fun ModelStore(context: Context): ModelStore =
    ModelStore(context.getExternalFilesDir(null) ?: File(context.filesDir, "models"))

/** Copies a document in, under its own name. */
public suspend fun ModelStore.import(
    context: Context,
    uri: Uri,
    onProgress: (bytes: Long, wholeBytes: Long?) -> Unit = { _, _ -> },
): File {
    val resolver = context.contentResolver
    val document = withContext(Dispatchers.IO) {
        opening("$uri", "pick it again") { resolver.describe(uri) }
    }
    return import(
        name = document.name ?: uri.lastPathSegment.orEmpty(),
        sizeBytes = document.sizeBytes,
        open = { opening("$uri", "pick it again") { resolver.openInputStream(uri) } },
        onProgress = onProgress,
    )
}

private class Document(val name: String? = null, val sizeBytes: Long? = null)

private fun ContentResolver.describe(uri: Uri): Document {
    val columns = arrayOf(OpenableColumns.DISPLAY_NAME, OpenableColumns.SIZE)
    query(uri, columns, null, null, null)?.use { row ->
        if (row.moveToFirst()) return Document(row.getString(0), row.getLong(1).takeIf { it > 0 })
    }
    return Document()
}
