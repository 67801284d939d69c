package dev.junco.chat

import android.content.Context
import android.net.Uri
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableIntStateOf
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import dev.junco.Content
import dev.junco.Contents
import dev.junco.Engine
import dev.junco.FinishReason
import dev.junco.Message
import dev.junco.ReplyConfig
import dev.junco.ReplyEvent
import dev.junco.SampleFormat
import dev.junco.SamplerConfig
import dev.junco.android.Microphone
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.flow.onCompletion
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import java.io.File
import java.io.IOException
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.time.Duration.Companion.seconds
import kotlin.time.DurationUnit
import kotlin.time.TimeMark
import kotlin.time.TimeSource

/** The one chat. Its [exchanges] are the truth, and the engine's conversation is kept in step with them. */
class Chat(
    private val context: Context,
    private val scope: CoroutineScope,
    private val work: Work,
    private val model: Model,
) {
    private val transcript = Transcript(File(context.filesDir, "chat"))
    private val disk = Dispatchers.IO.limitedParallelism(1)
    private val cache = ChatCache(File(context.noBackupFilesDir, "chat.junco"))
    private var answering: Job? = null

    /** Null until they are read. */
    var exchanges by mutableStateOf<List<Exchange>?>(null)
        private set

    /** The one that is being answered. */
    var current by mutableStateOf<Exchange?>(null)
        private set

    /** What the model is doing before its first word. */
    var activity by mutableStateOf("")
        private set
    var microphone by mutableStateOf<Microphone?>(null)
        private set
    var tokensPerSecond by mutableStateOf<Double?>(null)
        private set

    /** How many of the oldest messages the last answer had no room for. */
    var unseenMessages by mutableIntStateOf(0)
        private set
    var thinks by mutableStateOf(false)
    var sampler = SamplerConfig()
    var maxTokens = Int.MAX_VALUE
    var problem by mutableStateOf<String?>(null)

    init {
        scope.launch { exchanges = onDisk { transcript.load() } ?: emptyList() }
    }

    /** A copy, since the picker's permission does not last. */
    fun keepPhoto(uri: Uri, onKept: (File) -> Unit) = scope.launch {
        val kept = onDisk { copyPhoto(uri) }
        if (kept != null) onKept(kept)
    }

    private fun copyPhoto(uri: Uri): File {
        val photo = runCatching { context.contentResolver.openInputStream(uri) }.getOrNull()
            ?: throw IOException("the photo cannot be opened; pick it again")
        photo.use { input ->
            val file = transcript.newMediaFile()
            file.outputStream().use(input::copyTo)
            return file
        }
    }

    fun send(question: String, photo: File?, listens: Boolean = false) {
        val engine = model.engine
        if (engine == null || current != null || exchanges == null) return
        problem = null
        activity = "Reading"
        microphone = if (listens) Microphone() else null
        current = Exchange(question, photo, ending = "Interrupted")
        answering = work.launch(onFailure = { reason -> change { copy(ending = reason) } }) {
            answer(engine)
        }
        answering?.invokeOnCompletion { finish() }
    }

    fun stop() {
        change { copy(ending = "Stopped") }
        answering?.cancel()
    }

    fun clear() {
        val old = exchanges.takeIf { current == null } ?: return
        exchanges = emptyList()
        unseenMessages = 0
        cache.close()
        val media = old.flatMap { listOfNotNull(it.photo, it.voice) }
        scope.launch {
            cache.delete()
            if (save()) onDisk { media.forEach(File::delete) }
        }
    }

    private suspend fun answer(engine: Engine) {
        val recording = microphone?.let { record(it) }
        save()
        val contents = contentsOf(current!!.copy(voice = null), engine, recording)
        val config = ReplyConfig(sampler, thinking = thinks.takeIf { engine.model.canThink }, maxTokens)
        var firstToken: TimeMark? = null
        var saved = TimeSource.Monotonic.markNow()
        var tokens = 0
        cache.conversationOn(engine) { historyFor(engine) }.sendMessageAsync(contents, config).collect { event ->
            when (event) {
                is ReplyEvent.Prefill -> activity = "Reading ${event.readTokens} of ${event.promptTokens} tokens"

                is ReplyEvent.Thought -> change { copy(thought = thought + event.text) }

                is ReplyEvent.Text -> change { copy(answer = answer + event.text) }

                is ReplyEvent.Token -> {
                    val start = firstToken ?: TimeSource.Monotonic.markNow()
                    firstToken = start
                    val elapsed = start.elapsedNow()
                    if (elapsed > 0.25.seconds) tokensPerSecond = tokens / elapsed.toDouble(DurationUnit.SECONDS)
                    tokens++
                }

                is ReplyEvent.Done -> {
                    tokensPerSecond = event.stats.decodeTokensPerSecond.takeIf { it > 0 } ?: tokensPerSecond
                    change { copy(ending = endingOf(event.stats.finishReason)) }
                    unseenMessages = event.stats.droppedMessages
                }
            }
            if (saved.elapsedNow() > 2.seconds) {
                save()
                saved = TimeSource.Monotonic.markNow()
            }
        }
    }

    private fun endingOf(reason: FinishReason) = when (reason) {
        FinishReason.CONTEXT_FULL -> "The context is full. Start a new chat."
        FinishReason.CANCELLED -> "Stopped"
        else -> null
    }

    private suspend fun record(microphone: Microphone): Content {
        val file = withContext(disk) { transcript.newMediaFile() }
        change { copy(voice = file) }
        val samples = microphone.samples
            .onEach { piece -> file.appendBytes(bytesOf(piece)) }
            .onCompletion { scope.launch { this@Chat.microphone = null } }
        return Content.LiveAudio(samples)
    }

    private fun bytesOf(samples: ShortArray): ByteArray {
        val bytes = ByteBuffer.allocate(2 * samples.size).order(ByteOrder.nativeOrder())
        bytes.asShortBuffer().put(samples)
        return bytes.array()
    }

    private fun finish() {
        val done = current ?: return
        if (done.ending != null) cache.doubt()
        exchanges = exchanges.orEmpty() + done
        current = null
        microphone = null
        scope.launch {
            save()
            cache.save()
        }
    }

    private suspend fun historyFor(engine: Engine) = exchanges.orEmpty()
        .filter { it.answer.isNotEmpty() }
        .flatMap { listOf(Message.user(contentsOf(it, engine)), Message.model(it.answer, it.thought)) }

    /** A model that takes only text is given only the text. */
    private suspend fun contentsOf(exchange: Exchange, engine: Engine, recording: Content? = null) = withContext(disk) {
        val photo = exchange.photo
            ?.takeIf { engine.info.takesImages }
            ?.let { Content.ImageFile(it.path) }
        val voice = exchange.voice
            ?.takeIf { engine.info.takesAudio }
            ?.let { Content.AudioPcm(ByteBuffer.wrap(it.readBytes()), SampleFormat.SHORT) }
        Contents.of(listOfNotNull(photo, voice ?: recording, Content.Text(exchange.question)))
    }

    private fun change(edit: Exchange.() -> Exchange) {
        current = current?.edit()
    }

    /** False if it fails, which sets [problem]. */
    private suspend fun save(): Boolean {
        val all = exchanges.orEmpty() + listOfNotNull(current)
        return onDisk { transcript.save(all) } != null
    }

    private suspend fun <T> onDisk(block: () -> T): T? = try {
        withContext(disk) { block() }
    } catch (failure: IOException) {
        problem = failure.sentence
        null
    }
}
