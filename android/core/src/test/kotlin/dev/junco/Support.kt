package dev.junco

import dev.junco.testing.Models
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import java.io.File
import kotlin.math.abs
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.minutes

val GREEDY = SamplerConfig(temperature = 0.0)

/** Sampled, since a random model's likeliest token hardly depends on the prompt. */
fun tokens(count: Int) = ReplyConfig(
    SamplerConfig(temperature = 1.0, topK = 0, topP = 1.0, seed = 7),
    maxTokens = count,
    ignoresEndOfTurn = true,
)

fun blocking(block: suspend CoroutineScope.() -> Unit) = runBlocking { withTimeout(4.minutes, block) }

fun tinyConfig() = EngineConfig(Models.tiny.path, threads = 2, maxNumTokens = 1024)

fun gemmaConfig() = EngineConfig(Models.gemma.path, Models.mmproj.path, threads = 2)

suspend fun open(config: EngineConfig = tinyConfig()) = Engine(config).apply { initialize() }

fun withEngine(config: EngineConfig = tinyConfig(), block: suspend CoroutineScope.(Engine) -> Unit) = blocking {
    open(config).use { block(it) }
}

fun List<ReplyEvent>.ids() = filterIsInstance<ReplyEvent.Token>().map { it.id }

suspend fun Flow<ReplyEvent>.ids() = toList().ids()

val List<ReplyEvent>.stats get() = (last() as ReplyEvent.Done).stats

/** As near as a GPU's logits are to the CPU's. */
fun assertNear(expected: FloatArray, actual: FloatArray) {
    val scale = expected.maxOf(::abs)
    val worst = expected.indices.maxOf { abs(expected[it] - actual[it]) }
    assertTrue(worst < 0.05 * scale, "they differ by $worst, at a scale of $scale")
}

suspend fun eventually(condition: suspend () -> Boolean) = withTimeout(20_000) { while (!condition()) delay(5) }

fun isMapped(file: File) = file.path in File("/proc/self/maps").readText()

/** The ids that the command generates with the settings of [tokens]. */
fun commandsIds(model: File, count: Int, vararg words: String): List<Int> {
    val sampling = arrayOf("--temp", "1", "--top-k", "0", "--top-p", "1", "--seed", "7", "--ignore-eos", "-n", "$count")
    val json = Models.run("${Models.checkout}/build/junco", "run", model.path, "--json", *sampling, *words)
    val ids = Regex("\"tokens\": \\[(.*?)]").findAll(json.decodeToString()).last().groupValues[1]
    return ids.split(",").map { it.trim().toInt() }
}
