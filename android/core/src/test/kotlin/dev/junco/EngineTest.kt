package dev.junco

import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.CancellationException
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import java.nio.ByteBuffer
import java.nio.channels.FileChannel
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertTrue

class EngineTest {
    @get:Rule val folder = TemporaryFolder()

    private suspend fun idsFrom(source: ModelSource) = open(EngineConfig(source)).use {
        it.createConversation().sendMessageAsync("a", tokens(8)).ids()
    }

    @Test
    fun `a descriptor and a mapped buffer give what the path gives`() = blocking {
        val expected = commandsIds(Models.tiny, 8, "-p", "a")
        val size = Models.tiny.length()
        val archive = folder.newFile().apply { writeBytes(ByteArray(4096) + Models.tiny.readBytes() + ByteArray(99)) }
        assertEquals(expected, idsFrom(ModelSource.Path(Models.tiny)))
        FileChannel.open(archive.toPath()).use { channel ->
            val descriptors = File("/proc/self/fd").listFiles()!!
            val fd = descriptors.single { it.canonicalFile == archive.canonicalFile }.name.toInt()
            assertEquals(expected, idsFrom(ModelSource.Descriptor(fd, 4096, size)))
            val mapped = channel.map(FileChannel.MapMode.READ_ONLY, 0, 4096 + size).position(4096)
            assertEquals(expected, idsFrom(ModelSource.Buffer(mapped)))
        }
    }

    @Test
    fun `a conversation keeps its engine's buffer mapped`() = blocking {
        val mapped = {
            FileChannel.open(Models.tiny.toPath()).use { it.map(FileChannel.MapMode.READ_ONLY, 0, it.size()) }
        }
        val conversation = open(EngineConfig(ModelSource.Buffer(mapped()))).createConversation()
        repeat(3) { System.gc() }
        assertEquals(8, conversation.use { it.sendMessageAsync("a", tokens(8)).ids().size })
    }

    @Test
    fun `each failure to load has its type, cause and remedy`() = blocking {
        val cut = folder.newFile().apply { writeBytes(Models.tiny.readBytes().copyOf(200_000)) }
        assertRefused<JuncoException.Io>("'/no/such 😀.gguf': there is no such file") {
            open(EngineConfig("/no/such 😀.gguf"))
        }
        assertRefused<JuncoException.Format>("cut off") { open(EngineConfig(cut.path)) }
        assertRefused<JuncoException.Unsupported>("mmproj") {
            open(EngineConfig(Models.gemma.path, Models.otherMmproj.path))
        }
        assertRefused<JuncoException.OutOfMemory>("smallest") {
            open(EngineConfig(Models.tiny.path, memoryBudgetBytes = 1000))
        }
        assertRefused<JuncoException.BadArgument>("not positive") {
            open(EngineConfig(Models.tiny.path, memoryBudgetBytes = -1))
        }
        assertRefused<JuncoException.BadArgument>("threads is 0") { open(EngineConfig(Models.tiny.path, threads = 0)) }
        assertRefused<JuncoException.BadArgument>("NUL") { open(EngineConfig(Models.tiny.path + "\u0000x")) }
        assertRefused<JuncoException.BadArgument>("not direct") { ModelSource.Buffer(ByteBuffer.allocate(8)) }
        assertRefused<JuncoException>("") { open(EngineConfig(ModelSource.Buffer(ByteBuffer.allocateDirect(0)))) }
        assertRefused<JuncoException.Io>("descriptor -1") { open(EngineConfig(ModelSource.Descriptor(-1))) }
        assertFalse(isMapped(Models.gemma))
    }

    @Test
    fun `loading may be tried again after a failure or a cancel, but not after a close`() = blocking {
        val file = File(folder.root, "late.gguf")
        val engine = Engine(EngineConfig(file.path))
        assertRefused<JuncoException.BadState>("initialize()") { engine.createConversation() }
        assertRefused<JuncoException.Io>("no such file") { engine.initialize() }
        Models.tiny.copyTo(file)
        assertFailsWith<CancellationException> { engine.initialize { if (it > 0) throw CancellationException() } }
        engine.initialize()
        assertEquals("qwen35", engine.model.architecture)
        engine.close()
        assertFalse(engine.isInitialized || isMapped(file))
        assertRefused<JuncoException.BadState>("closed") { engine.initialize() }
    }

    @Test
    fun `any text survives tokenizing`() = withEngine { engine ->
        val random = Random(1)
        val alphabet = listOf("a", "b", " ", "\u0000", "\r\n", "é", "北", "😀", "\uFEFF", "<|im_end|>")
        repeat(200) {
            val text = List(random.nextInt(12)) { alphabet.random(random) }.joinToString("")
            assertEquals(text, engine.detokenize(engine.tokenize(text)))
        }
        assertContentEquals(intArrayOf(0xF0, 0x9F, 0x98, 0x80, 0), engine.tokenize("😀\u0000"))
        assertEquals(listOf(10, 1), listOf(false, true).map { engine.tokenize("<|im_end|>", parsesSpecial = it).size })
        assertRefused<JuncoException.BadArgument>("-5") { engine.detokenize(intArrayOf(-5)) }
    }

    @Test
    fun `it describes itself`() = withEngine(gemmaConfig()) { engine ->
        with(engine.info) {
            assertEquals(2, threads)
            assertEquals("cpu", device)
            assertTrue(takesImages && takesAudio && version.first().isDigit(), "$this")
        }
        with(engine.model) {
            assertEquals(Models.gemma.length(), fileBytes)
            assertEquals(272, vocabularySize)
            assertTrue(takesMmproj && hasChatTemplate, "$this")
        }
        assertTrue(engine.plan().encoderBytes > 0 && engine.plan(usesMedia = false).encoderBytes == 0L)
        assertTrue(with(engine.measure()) { int8MultiplyAddsPerSecond > 1e8 && memoryBytesPerSecond > 1e8 })
        assertEquals(1.0, engine.heat().duty)
    }

    @Test
    fun `diagnostics hold figures and failures, but nothing that was said`() = blocking {
        val engine = open(gemmaConfig())
        val conversation = engine.createConversation(ConversationConfig("secret one"))
        val config = ReplyConfig(maxTokens = 5, stopStrings = listOf("secret three"), ignoresEndOfTurn = true)
        conversation.sendMessage("secret two", config)
        assertRefused<JuncoException.Io>("secret") {
            conversation.sendMessage(Contents.of(Content.ImageFile("/secret.jpg")))
        }
        val report = engine.diagnostics()
        val facts = listOf("gemma4", engine.info.cpuTier, "generatedTokens=5", "a call failed: Io", "1 conversations")
        for (words in facts) assertContains(report, words)
        assertFalse("secret" in report, report)
        engine.close()
        assertContains(engine.diagnostics(), "generatedTokens=5")
    }
}
