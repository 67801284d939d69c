package dev.junco

import dev.junco.internal.Platform.Visibility
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.toList
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** Through Google's own library. A toy's reply depends on every token of its history. */
class LiteRtLmTest {
    private val brief = ReplyConfig(GREEDY, maxTokens = 12)
    private val libraries = listOf(Models.liteRtLm.path)

    private fun toy(name: String, backend: Backend = Backend.CPU, strict: Boolean = false) = EngineConfig(
        Models.toy(name).path,
        threads = 1,
        backend = backend,
        strict = strict,
        libraryDirs = libraries,
        cacheDir = "",
    )

    @Test
    fun `it answers as the command does, and says where`() = withEngine(toy("endless")) { engine ->
        val reply = engine.createConversation(ConversationConfig(systemInstruction = "Be brief"))
            .sendMessage("Hé", brief)
        val words = arrayOf("--lib-dir", libraries[0], "--cache-dir", "", "--system", "Be brief", "--temp", "0")
        val command = arrayOf("${Models.checkout}/build/junco", "run", Models.toy("endless").path, "-n", "12")
        assertEquals(Models.run(*command, *words, "-p", "Hé").decodeToString().trim(), reply.text.trim())
        assertEquals(FinishReason.MAX_TOKENS, reply.stats.finishReason)
        assertTrue(engine.model.isLiteRtLm)
        assertEquals(listOf(Backend.CPU, Backend.GPU), engine.model.backends)
        engine.assertRanOn(Backend.CPU, Part.TEXT, Phase.DECODE)
        assertNull(engine.placement().first().unverified)
        assertContains(engine.diagnostics(), "placement: decode.text ran on cpu (LiteRT-LM 0.18)")
    }

    @Test
    fun `the engine's context holds, and a larger one loads the model again`() = blocking {
        val config = EngineConfig(Models.toy("endless").path, maxNumTokens = 64, libraryDirs = libraries, cacheDir = "")
        open(config).use { engine ->
            suspend fun fill(context: Int?) = engine.createConversation(ConversationConfig(maxNumTokens = context))
                .use { it.sendMessage("Hi", ReplyConfig(GREEDY)).stats }
                .run { promptTokens + generatedTokens }
            assertEquals(64, fill(null))
            assertEquals(96, fill(96))
            engine.createConversation()
            assertRefused<JuncoException.Unsupported>("close the others") { fill(128) }
        }
    }

    @Test
    fun `thoughts are apart from the answer`() = withEngine(toy("thinker")) { engine ->
        val reply = engine.createConversation().sendMessage("Hi", brief)
        assertEquals("hm" to "Olé!", reply.thought to reply.text)
    }

    @Test
    fun `a conversation carries on after its collector is cancelled`() = withEngine(toy("chat")) { engine ->
        val conversation = engine.createConversation()
        conversation.sendMessageAsync("Hi", brief).first { it is ReplyEvent.Text }
        val stats = conversation.sendMessageAsync("More", brief).toList().stats
        val alone = engine.createConversation().sendMessage("More", brief).stats
        assertTrue(stats.generatedTokens > 0 && stats.promptTokens > alone.promptTokens + 21)
    }

    @Test
    fun `the NPU is passed over with a reason, or refused in strict mode`() = blocking {
        open(toy("chat", Backend.NPU)).use { engine ->
            engine.createConversation().sendMessage("Hi", brief)
            assertContains(engine.placement().first().passedOver.single().reason, "TF_LITE_AUX")
            assertFailsWith<AssertionError> { engine.assertRanOn(Backend.NPU) }
        }
        Engine(toy("chat", Backend.NPU, strict = true)).use { engine ->
            assertRefused<JuncoException.Placement>("TF_LITE_AUX") { engine.initialize() }
        }
    }

    @Test
    fun `it works while the app is hidden, and refuses what LiteRT-LM lacks`() = withEngine(toy("chat")) { engine ->
        engine.loaded.governor.onVisibility(Visibility.HIDDEN)
        eventually { engine.loaded.governor.visibility == Visibility.HIDDEN }
        engine.createConversation().sendMessage("Hi", brief)
        assertEquals(EngineConfig.UNLIMITED, engine.memory().budgetBytes)
        assertRefused<JuncoException.Unsupported>("memory budget") { engine.setMemoryBudget(1L shl 30) }
        assertRefused<JuncoException.Unsupported>("sustained") { engine.sustained = SustainedMode.ON }
        assertRefused<JuncoException.Unsupported>("no tokens") { engine.tokenize("a") }
        Engine(EngineConfig(Models.toy("chat").path, hiddenMemoryBudgetBytes = 1, libraryDirs = libraries)).use {
            assertRefused<JuncoException.Unsupported>("memory budget") { it.initialize() }
        }
    }
}
