package dev.junco.chat

import android.os.Build
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableFloatStateOf
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import dev.junco.Backend
import dev.junco.Conversation
import dev.junco.ConversationConfig
import dev.junco.Engine
import dev.junco.FinishReason
import dev.junco.JuncoException
import dev.junco.Part
import dev.junco.ReplyConfig
import dev.junco.ReplyEvent
import dev.junco.ReplyStats
import dev.junco.SamplerConfig
import dev.junco.SustainedMode
import dev.junco.store.ModelState
import dev.junco.store.ModelStore
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.flow.filterIsInstance
import kotlinx.coroutines.flow.single
import kotlinx.coroutines.withContext
import java.io.File
import java.util.Locale

fun Double.oneDecimal() = "%.1f".format(Locale.ROOT, this)

fun sizeLabel(bytes: Long) = when {
    bytes < 999_500_000 -> "${(bytes + 500_000) / 1_000_000} MB"
    else -> "%.2f GB".format(Locale.ROOT, bytes / 1e9)
}

private fun List<Double>.median() = sorted()[size / 2]

class BenchmarkResult(val prefill: Double, val decode: Double, val details: List<Pair<String, String>>) {
    val text = buildString {
        appendLine("Prefill: ${prefill.oneDecimal()} tokens/s")
        appendLine("Decode: ${decode.oneDecimal()} tokens/s")
        for ((name, value) in details) appendLine("$name: $value")
    }
}

/** Times the chosen model through the same flow that a chat uses. */
class Benchmark(private val work: Work, private val store: ModelStore, private val model: Model) {
    private var job by mutableStateOf<Job?>(null)
    val isRunning get() = job != null
    var progress by mutableFloatStateOf(0f)
        private set
    var result by mutableStateOf<BenchmarkResult?>(null)
        private set
    var problem by mutableStateOf<String?>(null)
        private set

    /**
     * A `name` comes from adb: that model is chosen first, and the outcome is left in the store's directory.
     * With a `device`, running anywhere else is a failure.
     */
    fun start(name: String? = null, device: String? = null) {
        if (isRunning) return
        progress = 0f
        result = null
        problem = null
        job = work.launch(onFailure = { problem = it }) {
            try {
                val place = device?.let(::placeNamed)
                if (place != null) model.restartOn(place)
                if (name != null) choose(name)
                val engine = awaitEngine()
                val measured = measure(engine)
                if (place != null) engine.assertRanOn(place.backend)
                result = measured
            } catch (elsewhere: AssertionError) {
                problem = elsewhere.sentence
            } catch (failure: JuncoException) {
                problem = failure.sentence
            }
            if (name != null) publish(result?.text ?: "Failed: $problem\n")
        }
        job?.invokeOnCompletion { job = null }
    }

    fun stop() = job?.cancel()

    private fun placeNamed(device: String) = Place.named(device)?.takeIf { it != Place.AUTO }
        ?: throw JuncoException.BadArgument("the app cannot be held to the device $device; give cpu or gpu")

    private suspend fun choose(name: String) {
        val found = store.list().firstOrNull { it.name == name }
        if (found?.state != ModelState.READY) {
            throw JuncoException.Io(found?.problem ?: "there is no whole model named $name; push it first")
        }
        model.choose(found)
    }

    private suspend fun awaitEngine(): Engine = model.awaitEngine()
        ?: throw JuncoException.BadState(model.problem?.removeSuffix(".") ?: "no model is loaded; choose one")

    private suspend fun publish(text: String) = withContext(Dispatchers.IO) {
        val draft = File(store.directory, "benchmark.new")
        draft.writeText(text)
        draft.renameTo(File(store.directory, "benchmark.txt"))
    }

    private suspend fun measure(engine: Engine): BenchmarkResult {
        val name = model.stored?.name.orEmpty()
        if (engine.model.isLiteRtLm) return measureReplies(engine, name)
        val prompt = IntArray(PROMPT_TOKENS) { ((it + 1) * 2_654_435_761 % engine.model.vocabularySize).toInt() }
        val prefills = mutableListOf<Double>()
        val decodes = mutableListOf<Double>()
        val sustained = engine.sustained
        engine.sustained = SustainedMode.OFF
        try {
            val config = ConversationConfig(maxNumTokens = PROMPT_TOKENS + 1, speculates = false)
            engine.createConversation(config).use { conversation ->
                conversation.time(prompt.copyOf(8), maxTokens = 1) // to warm up
                repeat(ROUNDS) { round ->
                    prefills += conversation.time(prompt, maxTokens = 0).prefillTokensPerSecond
                    progress = (round + 0.5f) / ROUNDS
                    decodes += conversation.time(prompt.copyOf(1), DECODED_TOKENS + 1).decodeTokensPerSecond
                    progress = (round + 1f) / ROUNDS
                }
            }
        } finally {
            if (engine.isInitialized) engine.sustained = sustained
        }
        val details = detailsOf(engine, name, PROMPT_TOKENS, DECODED_TOKENS)
        return BenchmarkResult(prefills.median(), decodes.median(), details)
    }

    /** LiteRT-LM takes no ids. Each prompt opens differently, since it may reuse what two of them share. */
    private suspend fun measureReplies(engine: Engine, name: String): BenchmarkResult {
        val config = ReplyConfig(SamplerConfig(temperature = 0.0), maxTokens = DECODED_TOKENS)
        val replies = engine.createConversation().use { conversation ->
            List(ROUNDS + 1) { round ->
                conversation.reset()
                val stats = conversation.sendMessage("$round. Tell me a${" very".repeat(64)} long story.", config).stats
                if (stats.finishReason == FinishReason.CANCELLED) throw changed()
                progress = (round + 1f) / (ROUNDS + 1)
                stats
            }.drop(1) // which warmed up
        }
        return BenchmarkResult(
            prefill = replies.map { it.prefillTokensPerSecond }.median(),
            decode = replies.map { it.decodeTokensPerSecond }.median(),
            details = detailsOf(engine, name, replies.minOf { it.promptTokens }, replies.minOf { it.generatedTokens }),
        )
    }

    private fun changed() = JuncoException.Cancelled("the model was changed; run it again")

    private fun detailsOf(engine: Engine, modelName: String, promptTokens: Int, decodedTokens: Int) = buildList {
        val memory = engine.memory()
        val rows = engine.placement().filter { it.part != Part.VISION && it.part != Part.AUDIO }
        val headroom = if (engine.model.isLiteRtLm) null else engine.heat().headroom
        add("Model" to modelName)
        add("Device" to "${Build.MANUFACTURER} ${Build.MODEL}, Android ${Build.VERSION.RELEASE}")
        add("Chip" to if (Build.VERSION.SDK_INT >= 31) Build.SOC_MODEL else Build.HARDWARE)
        add("Ran on" to rows.label())
        if (rows.hasFallback) add("Why" to rows.reasons().joinToString(" "))
        add("CPU" to "${engine.info.cpuTier.ifEmpty { "LiteRT-LM" }}, ${engine.info.threads} threads")
        for (row in rows.filter { it.device != Backend.CPU }.distinctBy { it.device }) {
            add(row.device.label to row.deviceName)
        }
        add("Peak memory" to sizeLabel(memory.peakResidentBytes))
        if (memory.streamedWeightBytes > 0) add("Streamed" to "${sizeLabel(memory.streamedWeightBytes)} for each token")
        if (headroom != null) add("Thermal headroom" to "%.2f".format(Locale.ROOT, headroom))
        add("Method" to "$promptTokens and $decodedTokens tokens, median of $ROUNDS")
        add("junco" to engine.info.version)
    }

    private suspend fun Conversation.time(prompt: IntArray, maxTokens: Int): ReplyStats {
        reset()
        val stats = complete(prompt, ReplyConfig(maxTokens = maxTokens, ignoresEndOfTurn = true))
            .filterIsInstance<ReplyEvent.Done>()
            .single()
            .stats
        if (stats.finishReason != FinishReason.MAX_TOKENS) throw changed()
        return stats
    }

    private companion object {
        const val PROMPT_TOKENS = 512
        const val DECODED_TOKENS = 64
        const val ROUNDS = 3
    }
}
