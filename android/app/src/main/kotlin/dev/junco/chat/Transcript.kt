package dev.junco.chat

import android.util.AtomicFile
import org.json.JSONArray
import org.json.JSONException
import org.json.JSONObject
import java.io.File
import java.io.IOException

/**
 * A question and its answer. `photo` and `voice` are files of the [Transcript], the second of 16-bit samples at 16 kHz.
 * `ending` says why an answer is not whole.
 */
data class Exchange(
    val question: String = "",
    val photo: File? = null,
    val voice: File? = null,
    val thought: String = "",
    val answer: String = "",
    val ending: String? = null,
)

/** The chat on disk. A kill at any moment leaves the old version or the new. */
class Transcript(private val folder: File) {
    private val file = AtomicFile(File(folder, "chat.json"))

    fun newMediaFile(): File {
        folder.mkdirs()
        return File.createTempFile("media", "", folder)
    }

    /** One that cannot be read is set aside with its media, not overwritten. */
    fun load(): List<Exchange> {
        if (!file.baseFile.exists()) return emptyList()
        try {
            val items = JSONObject(file.readFully().decodeToString()).getJSONArray("exchanges")
            return List(items.length()) { items.getJSONObject(it).toExchange() }
        } catch (failure: Exception) {
            if (failure !is JSONException && failure !is IOException) throw failure
            val aside = File("$folder-damaged-${System.currentTimeMillis()}")
            folder.renameTo(aside)
            throw IOException("the saved chat could not be read, so it was moved to ${aside.name}", failure)
        }
    }

    fun save(exchanges: List<Exchange>) {
        val json = JSONObject()
            .put("version", 1)
            .put("exchanges", JSONArray(exchanges.map { it.toJson() }))
        val out = file.startWrite()
        try {
            out.write(json.toString().encodeToByteArray())
        } catch (failure: IOException) {
            file.failWrite(out)
            throw failure
        }
        file.finishWrite(out)
    }

    private fun JSONObject.optional(key: String) = optString(key).ifEmpty { null }

    private fun JSONObject.toExchange() = Exchange(
        question = getString("question"),
        photo = optional("photo")?.let(folder::resolve),
        voice = optional("voice")?.let(folder::resolve),
        thought = getString("thought"),
        answer = getString("answer"),
        ending = optional("ending"),
    )

    private fun Exchange.toJson() = JSONObject()
        .put("question", question)
        .put("photo", photo?.name)
        .put("voice", voice?.name)
        .put("thought", thought)
        .put("answer", answer)
        .put("ending", ending)
}
