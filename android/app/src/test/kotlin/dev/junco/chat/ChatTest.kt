package dev.junco.chat

import android.content.ComponentCallbacks2
import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Color
import android.graphics.Paint
import androidx.compose.ui.text.font.FontWeight
import dev.junco.SamplerConfig
import dev.junco.android.Junco
import dev.junco.chat.ui.markdown
import dev.junco.testing.Models
import dev.junco.testing.chirp
import org.robolectric.Robolectric
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowAudioRecord
import org.robolectric.shadows.ShadowPowerManager
import java.io.File
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

private const val SMOL = "SmolLM2-135M-Instruct-Q8_0.gguf"
private const val LONG_QUESTION = "Write a very long story about a bird that crosses the mountains."

class ChatTest : AppTestBase() {
    private val chat get() = state.chat

    private val chatFolder get() = File(application.filesDir, "chat")

    private val cache get() = File(application.noBackupFilesDir, "chat.junco")

    private val savedChat get() = File(chatFolder, "chat.json").takeIf(File::exists)?.readText().orEmpty()

    private val hasSavedAnswers get() = "\"answer\":\"\"" !in savedChat

    /** For random weights, whose likeliest token may be the end. */
    private fun sample() {
        chat.sampler = SamplerConfig(temperature = 100.0, topK = 0, seed = 1)
    }

    @Test
    fun `it finds a pushed model, chats, stops, rotates and is restored`() {
        launch()
        see("adb push model.gguf /sdcard/Android/data/dev.junco.chat/files/")
        shoot("no-model")
        push(Models.smolLm, SMOL)
        see(READY)
        shoot("empty-chat")

        ask("What is the capital of France? 🐦")
        val first = awaitAnswer()
        assertTrue("Paris" in first.answer && first.ending == null, "$first")
        see("tok/s")
        see("B · CPU")

        ask(LONG_QUESTION)
        await("some of the answer") { chat.current!!.answer.length > 150 }
        shoot("answering")
        val engine = state.model.engine
        reconfigure("+land")
        see(chat.current!!.answer.take(10).substringBefore('*'))
        assertTrue(state.model.engine === engine)
        shoot("landscape")
        tap("Stop")
        assertEquals("Stopped", awaitAnswer().ending)
        reconfigure("+port-night")

        type("A draft")
        val before = chat.exchanges!!
        await("the save") { "Stopped" in savedChat }
        killAndRestart()
        see(READY)
        see("Stopped")
        assertEquals(before, chat.exchanges)
        shoot("restored-dark")

        tap("Send")
        see("A draft")
        await("the next answer") { chat.current?.answer?.isEmpty() != true }
        chat.stop()
        awaitAnswer()
        assertEquals(3, chat.exchanges!!.size)

        choose("New chat")
        shoot("new-chat-dark")
        tap("Delete")
        see("Ask anything")
    }

    @Test
    fun `a restored chat is read by the model, and a kill half-way keeps what was said`() {
        val story = "A small grey bird flew over the hills. ".repeat(40)
        Transcript(chatFolder).save(listOf(Exchange("Tell me a long story.", answer = story)))
        launchWith(Models.smolLm to SMOL)
        ask(LONG_QUESTION)
        await("the prompt") { Regex("of \\d{3} tokens") in chat.activity }
        shoot("reading")
        await("a save") { chat.current!!.answer.length > 20 && hasSavedAnswers }
        killAndRestart()
        see("Interrupted")
        val interrupted = chat.exchanges!!.last()
        assertEquals(LONG_QUESTION, interrupted.question)
        assertTrue(interrupted.answer.isNotEmpty())
    }

    @Test
    fun `a long chat loses its oldest turns, and is not read again after a kill`() {
        Transcript(chatFolder).save(List(12) { Exchange("Question $it?", answer = "An answer. ".repeat(8).trim()) })
        fun askAndCount(question: String): Pair<Int, Int> {
            chat.sampler = SamplerConfig(temperature = 0.0)
            chat.maxTokens = 4
            ask(question)
            awaitAnswer()
            choose("Share diagnostics")
            val (prompt, cached) = Regex("promptTokens=(\\d+), cachedTokens=(\\d+)").find(sharedText())!!.destructured
            return prompt.toInt() to cached.toInt()
        }
        launchWith(Models.tiny to "tiny.gguf")
        assertEquals(0, askAndCount("One more?").second)
        see("no longer sees its first")
        shoot("long-chat")
        await("the saves") { cache.exists() && "One more?" in savedChat && hasSavedAnswers }
        killAndRestart()
        see(READY)
        val (prompt, cached) = askAndCount("And now?")
        assertTrue(prompt - cached < 100 && cached > 300, "$cached of $prompt")

        choose("New chat")
        tap("Delete")
        await("the cache's end") { !cache.exists() }
    }

    @Test
    fun `an answer finishes with the screen locked`() {
        Junco.install(application)
        launchWith(Models.smolLm to SMOL)
        val engine = state.model.engine!!
        val budget = engine.memory().budgetBytes
        ask("Say hello.")
        val service = Robolectric.buildService(WorkService::class.java, shadowOf(application).nextStartedService)
            .create()
            .startCommand(0, 1)
        assertTrue(shadowOf(service.get()).lastForegroundNotification != null)
        assertTrue(ShadowPowerManager.getLatestWakeLock().isHeld)
        activity.pause().stop()
        application.onTrimMemory(ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN)
        assertTrue(with(awaitAnswer()) { answer.isNotBlank() && ending == null })
        assertTrue(shadowOf(service.get()).isStoppedBySelf)
        service.destroy()
        assertFalse(ShadowPowerManager.getLatestWakeLock().isHeld)

        await("the save") { cache.exists() } // any work finds Robolectric's process in front, and undoes a trim
        application.onTrimMemory(ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN)
        await("a smaller budget") { engine.memory().budgetBytes < budget }
        activity.start()
        await("the whole budget") { engine.memory().budgetBytes == budget }
    }

    @Test
    fun `a photo and a recording reach the model, and return with the chat`() {
        ShadowAudioRecord.setSourceProvider {
            object : ShadowAudioRecord.AudioRecordSource {
                override fun readInShortArray(samples: ShortArray, offset: Int, size: Int, blocks: Boolean): Int {
                    chirp(size).copyInto(samples)
                    Thread.sleep(20)
                    return size
                }
            }
        }
        launchWith(Models.gemma to "gemma-tiny.gguf", Models.mmproj to "mmproj-gemma-tiny.gguf")
        sample()
        tap("Add a photo")
        pick(landscape())
        see("Photo")
        type("What is here?")
        shoot("photo-attached")
        tap("Speak")
        await("a second of speech") { (chat.current?.voice?.length() ?: 0) > 32_000 }
        see("Photo")
        shoot("recording")
        tap("Send the recording")
        await("the answer") { chat.current?.answer?.isEmpty() != true }
        chat.stop()
        val heard = awaitAnswer()
        assertTrue(heard.photo!!.length() > 0 && heard.voice!!.length() > 32_000 && heard.answer.isNotEmpty(), "$heard")

        fun restartAndAsk(keepsCache: Boolean): String {
            await("the saves") { hasSavedAnswers && cache.exists() }
            killAndRestart()
            if (!keepsCache) cache.delete()
            see(READY)
            sample()
            chat.maxTokens = 8
            ask("And now?")
            awaitAnswer()
            choose("Share diagnostics")
            return sharedText()
        }
        assertContains(restartAndAsk(keepsCache = false), Regex("imageTokens=2\\d\\d, audioTokens=[1-9]\\d"))
        assertContains(restartAndAsk(keepsCache = true), Regex("cachedTokens=\\d{3}.*imageTokens=0, audioTokens=0"))
    }

    @Test
    fun `thoughts fold away, and a failure is shown with its question`() {
        val answer = "Juncos are **small sparrows**.\n\n1. They eat *seeds*\n2. They hop\n\n```\nprint(\"chip\")\n```"
        Transcript(chatFolder).save(listOf(Exchange("What is a junco?", thought = "A bird, I think.", answer = answer)))
        launchWith(Models.tiny to "tiny.gguf")
        assertFalse(shows("A bird, I think."))
        tap("Thoughts")
        see("A bird, I think.")
        choose("Think first")
        tap("Menu")
        shoot("menu")
        tap("Think first")
        ask("A question that is too long. ".repeat(40).trim())
        assertContains(awaitAnswer().ending!!, "do not fit a context of 1024")
        shoot("failure")
    }

    @Test
    fun `a chat that cannot be read is set aside`() {
        chatFolder.mkdirs()
        File(chatFolder, "chat.json").writeText("{\"exch")
        launchWith(Models.tiny to "tiny.gguf")
        see("could not be read")
        shoot("damaged-chat")
        val kept = application.filesDir.walk().filter { it.name == "chat.json" }
        assertEquals(listOf("{\"exch"), kept.map(File::readText).toList())
    }

    @Test
    fun `Markdown is styled, and nothing in it is lost or followed`() {
        val gray = androidx.compose.ui.graphics.Color.Gray
        val text = markdown("# Title\n\n**Bold** <b>x</b> [a](http://b)\n\n3. one\n   - two\n4. `three`", gray)
        assertEquals("Title\n\nBold <b>x</b> a (http://b)\n\n3. one\n    • two\n4. three", text.text)
        val bold = text.spanStyles.filter { it.item.fontWeight == FontWeight.Bold }
        assertEquals(listOf("Title", "Bold"), bold.map { text.substring(it.start, it.end) })
        assertTrue(markdown(">".repeat(50_000) + "a", gray).endsWith("a"))
    }

    private fun landscape(): File {
        val bitmap = Bitmap.createBitmap(800, 600, Bitmap.Config.ARGB_8888)
        with(Canvas(bitmap)) {
            drawColor(Color.rgb(150, 195, 235))
            drawCircle(620f, 150f, 70f, Paint().apply { color = Color.rgb(250, 225, 140) })
            drawOval(-300f, 330f, 700f, 1100f, Paint().apply { color = Color.rgb(95, 145, 100) })
        }
        val file = File(application.cacheDir, "photo.jpg")
        file.outputStream().use { bitmap.compress(Bitmap.CompressFormat.JPEG, 90, it) }
        return file
    }
}
