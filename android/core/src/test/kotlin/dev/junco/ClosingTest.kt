package dev.junco

import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.flow.toList
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import java.util.concurrent.FutureTask
import java.util.concurrent.locks.LockSupport
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

class ClosingTest {
    @get:Rule val folder = TemporaryFolder()

    private fun descriptorsOf(file: File): Int {
        val descriptors = File("/proc/self/fd").listFiles()!!
        return descriptors.count { it.canonicalFile == file.canonicalFile }
    }

    private fun runLater(nanoseconds: Long, action: () -> Unit): FutureTask<Unit> {
        val task = FutureTask {
            LockSupport.parkNanos(nanoseconds)
            action()
        }
        Thread(task).start()
        return task
    }

    @Test
    fun `a thousand rounds of cancel and close from other threads leave nothing behind`() = blocking {
        val model = Models.tiny.copyTo(File(folder.root, "rounds.gguf"))
        val random = Random(6)
        val outcomes = sortedMapOf<String, Int>()
        repeat(1000) { round ->
            val engine = open(EngineConfig(model.path, threads = 2))
            val conversation = engine.createConversation(ConversationConfig(chunkTokens = 8))
            val work = async(Dispatchers.IO) {
                try {
                    if (round % 4 == 0) conversation.prefill(IntArray(300) { it % 256 })
                    val events = conversation.sendMessageAsync("Round $round", tokens(600)).toList()
                    assertEquals(events.stats.generatedTokens, events.ids().size)
                    "${events.stats.finishReason} ${if (events.ids().isEmpty()) "before" else "after"} a token"
                } catch (_: JuncoException.Cancelled) {
                    "prefill cancelled"
                } catch (_: JuncoException.BadState) {
                    "closed first"
                }
            }
            // In some rounds the coroutine is left to see how its reply ends.
            val actions = listOf(
                conversation::cancelProcess,
                conversation::close,
                conversation::close,
                engine::close,
                engine::close,
                { if (round % 3 == 0) work.cancel() },
            )
            val latest = 50_000L shl random.nextInt(11)
            val tasks = actions.map { runLater(random.nextLong(latest), it) }
            tasks.forEach { it.get() }
            work.join()
            outcomes.merge(if (work.isCancelled) "coroutine cancelled" else work.await(), 1, Int::plus)
            assertEquals(0, descriptorsOf(model), "in round $round")
        }
        println(outcomes)
        val expected =
            setOf("CANCELLED before a token", "CANCELLED after a token", "coroutine cancelled", "prefill cancelled")
        assertTrue(outcomes.keys.containsAll(expected), "the rounds must reach every phase: $outcomes")
        assertFalse(isMapped(model))
    }

    @Test
    fun `whatever is called after a close is a typed error`() = blocking {
        val engine = open()
        val conversation = engine.createConversation()
        val reply = conversation.sendMessageAsync("a")
        engine.close()
        assertRefused<JuncoException.BadState>("conversation is closed") { reply.toList() }
        assertRefused<JuncoException.BadState>("conversation is closed") { conversation.decode(1) }
        assertRefused<JuncoException.BadState>("engine is closed") { engine.tokenize("a") }
        assertRefused<JuncoException.BadState>("engine is closed") { engine.memory() }
        conversation.cancelProcess()
        conversation.close()
    }

    @Test
    fun `a close during loading or the making of a conversation frees the model`() = blocking {
        val model = Models.tiny.copyTo(File(folder.root, "loading.gguf"))
        val random = Random(2)
        repeat(200) {
            val engine = Engine(EngineConfig(model.path, threads = 2))
            val closer = runLater(random.nextLong(4_000_000), engine::close)
            val failure = runCatching {
                repeat(3) {
                    engine.initialize()
                    engine.createConversation()
                }
            }.exceptionOrNull()
            closer.get()
            assertTrue(failure is JuncoException.BadState?, "$failure")
            assertEquals(0, descriptorsOf(model))
        }
    }
}
