package dev.junco

import dev.junco.internal.Reaper
import dev.junco.internal.directBuffer
import dev.junco.internal.toDirect
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.delay
import org.junit.After
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.nio.FloatBuffer
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

class SharedBufferTest {
    @get:Rule val folder = TemporaryFolder()

    private val prompt = IntArray(12) { 60 + it }

    private suspend fun awaitOpenBuffers(count: Int) = eventually {
        System.gc()
        Reaper.openCount == count
    }

    /** The fake libnativewindow.so ends the process if one is left. */
    @After
    fun everyBufferIsFreed() = blocking { awaitOpenBuffers(0) }

    private fun gpuConfig() = EngineConfig(Models.tiny.path, backend = Backend.GPU, cacheDir = folder.root.path)

    private suspend fun Engine.logitsBuffer(rows: Int = 1) = createSharedBuffer(4 * rows * model.vocabularySize)

    private fun SharedBuffer.floats() = FloatArray(sizeBytes / 4) { bytes.getFloat(4 * it) }

    private suspend fun Engine.logitsAfter(tokens: IntArray) = createConversation().use {
        it.prefill(tokens)
        it.logits()
    }

    /** With one embedding, made from `seed`, in the middle of the prompt. */
    private suspend fun Engine.logitsWithEmbedding(seed: Int): FloatArray {
        val tokens = prompt.copyOf()
        tokens[10] = Conversation.EMBEDDING_TOKEN
        val length = model.embeddingLength
        val embeddings = createSharedBuffer(4 * tokens.size * length).bytes
        val random = Random(seed)
        for (i in 0 until length) embeddings.putFloat(4 * (10 * length + i), random.nextFloat() - 0.5f)
        val logits = logitsBuffer()
        createConversation().use { it.prefill(tokens.toDirect(), embeddings, logits) }
        return logits.floats()
    }

    @Test
    fun `tokens are read in place, and each row of logits is written in place`() = withEngine { engine ->
        val tokens = engine.createSharedBuffer(8 + 4 * prompt.size).bytes
        assertTrue(tokens.isDirect && tokens.order() == ByteOrder.nativeOrder() && tokens.getLong(0) == 0L)
        tokens.position(8).asIntBuffer().put(prompt)
        val logits = engine.logitsBuffer(rows = 2)
        val conversation = engine.createConversation()
        conversation.prefill(tokens, logits = logits, logitRows = 2)
        assertContentEquals(engine.logitsAfter(prompt.copyOf(11)) + engine.logitsAfter(prompt), logits.floats())
        assertEquals(prompt.size, conversation.tokenCount)
        assertEquals(8, tokens.position())
        assertRefused<JuncoException.BadState>("no logits") { conversation.logits() }

        conversation.reset()
        conversation.prefill(tokens)
        assertContentEquals(engine.logitsAfter(prompt), conversation.logits())
    }

    @Test
    fun `embeddings reach the model, on the CPU and on the GPU`() = withEngine { cpu ->
        val expected = cpu.logitsWithEmbedding(seed = 1)
        assertContentEquals(expected, cpu.logitsWithEmbedding(seed = 1))
        assertFalse(expected.contentEquals(cpu.logitsWithEmbedding(seed = 2)))
        open(gpuConfig()).use { gpu ->
            assertNear(expected, gpu.logitsWithEmbedding(seed = 1))
            gpu.assertRanOn(Backend.GPU)
        }
    }

    @Test
    fun `every size, order and address is checked before anything runs`() = withEngine { engine ->
        val conversation = engine.createConversation()
        val tokens = prompt.toDirect()
        val logits = engine.logitsBuffer()
        val embeddingBytes = 4L * prompt.size * engine.model.embeddingLength
        suspend fun refused(words: String, call: suspend Conversation.() -> Unit) {
            assertRefused<JuncoException.BadArgument>(words) { conversation.call() }
        }
        refused("not direct") { prefill(ByteBuffer.allocate(8).order(ByteOrder.nativeOrder())) }
        refused("nativeOrder") { prefill(ByteBuffer.allocateDirect(8)) }
        refused("nativeOrder") { prefill(tokens, ByteBuffer.allocateDirect(embeddingBytes.toInt())) }
        refused("7 bytes") { prefill(directBuffer(7)) }
        refused("0 bytes") { prefill(directBuffer(4).position(4)) }
        refused("not aligned") { prefill(directBuffer(9).position(1)) }
        refused("not aligned") { prefill(tokens, directBuffer(embeddingBytes + 2).position(2)) }
        refused("need $embeddingBytes bytes") { prefill(tokens, directBuffer(embeddingBytes).position(4)) }
        refused("need ${2 * logits.sizeBytes} bytes") { prefill(tokens, logits = logits, logitRows = 2) }
        refused("from 1 to 12") { prefill(tokens, logits = logits, logitRows = 0) }
        refused("from 1 to 12") { prefill(tokens, logits = engine.logitsBuffer(rows = 13), logitRows = 13) }
        refused("give a buffer") { prefill(tokens, logitRows = 2) }
        refused("one of their own") { prefill(logits.bytes, logits = logits) }
        refused("another engine's") { prefill(tokens, logits = open().use { it.logitsBuffer() }) }
        refused("${Int.MIN_VALUE}") { prefill(intArrayOf(Conversation.EMBEDDING_TOKEN).toDirect()) }
        refused("at least 1") { engine.createSharedBuffer(-1) }
        assertEquals(0, conversation.tokenCount)
    }

    @Test
    fun `a view keeps the memory after its engine has closed, and it is freed with the last`() = blocking {
        for (config in listOf(tinyConfig(), gpuConfig())) {
            awaitOpenBuffers(0)
            val views = mutableListOf<FloatBuffer>()
            open(config).use { engine ->
                engine.createSharedBuffer(1 shl 20)
                views += engine.createSharedBuffer(1 shl 20).bytes.slice().asFloatBuffer()
            }
            awaitOpenBuffers(1)
            System.gc()
            delay(100)
            assertEquals(1, Reaper.openCount)
            assertEquals(2f, views.single().put(1000, 2f).get(1000))
            views.clear()
            awaitOpenBuffers(0)
        }
    }

    /** The fake stays loaded, so no other test may expect there to be no hardware buffers. */
    @Test
    fun `it is a hardware buffer where the system has those`() = withEngine { engine ->
        assertNull(engine.logitsBuffer().newHardwareObject())
        System.load("${Models.checkout}/build/android/jni/testing/libandroid.so")
        val logits = engine.logitsBuffer()
        engine.createConversation().prefill(prompt.toDirect(), logits = logits)
        assertContentEquals(engine.logitsAfter(prompt), logits.floats())
        assertEquals(logits.bytes, logits.newHardwareObject())
    }
}
