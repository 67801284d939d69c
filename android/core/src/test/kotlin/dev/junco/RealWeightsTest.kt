package dev.junco

import ask
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.flow.toList
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class RealWeightsTest {
    private val config = EngineConfig(Models.smolLm.path)

    @Test
    fun `the README's example answers`() = blocking {
        val example = Models.checkout.resolve("examples/kotlin/Ask.kt").readText()
        val readme = Models.checkout.resolve("README.md").readText()
        assertContains(readme, example.substring(example.indexOf("suspend fun")))
        val pieces = mutableListOf<String>()
        ask(Models.smolLm.path, "Say hello in one sentence.", pieces::add)
        assertTrue(pieces.size > 1 && pieces.joinToString("").any(Char::isLetter), "$pieces")
    }

    @Test
    fun `a reply is the command's`() = withEngine(config) { engine ->
        val conversation = engine.createConversation(ConversationConfig("Be brief 🐦"))
        assertEquals(
            commandsIds(Models.smolLm, 24, "--system", "Be brief 🐦", "-p", "Où est 北京? 👨‍👩‍👧"),
            conversation.sendMessageAsync("Où est 北京? 👨‍👩‍👧", tokens(24)).ids(),
        )
    }

    @Test
    fun `speculation is on unless it is turned off, and changes no token`() = withEngine(config) { engine ->
        val prompt = engine.tokenize("red green blue yellow black white ".repeat(8).trim())
        val reply = ReplyConfig(GREEDY, maxTokens = 24)
        val drafted = engine.createConversation().complete(prompt, reply).toList()
        val off = ConversationConfig(speculates = false)
        val plain = engine.createConversation(off).complete(prompt, reply).toList()
        assertEquals(plain.ids(), drafted.ids())
        assertEquals(0, plain.stats.draftedTokens)
        assertTrue(drafted.stats.acceptedTokens in 1..drafted.stats.draftedTokens, "${drafted.stats}")
        assertTrue(engine.plan(off).scratchBytes < engine.plan().scratchBytes)
    }

    @Test
    fun `emoji come back whole, though each takes several tokens`() = withEngine(config) { engine ->
        val prompt = engine.tokenize((1..5).joinToString("") { "$it: 🐦🎉, " } + "6:")
        val reply = ReplyConfig(GREEDY, maxTokens = 30, stopStrings = listOf(","))
        val events = engine.createConversation().complete(prompt, reply).toList()
        val pieces = events.filterIsInstance<ReplyEvent.Text>().map { it.text }
        assertEquals(" 🐦🎉", pieces.joinToString(""))
        assertTrue(events.ids().size > pieces.size)
        assertEquals(FinishReason.STOP_STRING, events.stats.finishReason)
    }

    @Test
    fun `a second message reads only what is new, and a restored history gives the same answer`() =
        withEngine(config) { engine ->
            val conversation = engine.createConversation(ConversationConfig(samplerConfig = GREEDY))
            val first = conversation.sendMessage("What is the capital of France?", ReplyConfig(maxTokens = 12))
            assertContains(first.text, "Paris")
            val second = conversation.sendMessage("And of Italy?", ReplyConfig(maxTokens = 12))
            assertContains(second.text, "Rome")
            assertTrue(second.stats.cachedTokens >= first.stats.promptTokens)

            val history = listOf(Message.user("What is the capital of France?"), Message.model(first.text))
            val withHistory = ConversationConfig(initialMessages = history, samplerConfig = GREEDY)
            val restored = engine.createConversation(withHistory)
            assertEquals(second.text, restored.sendMessage("And of Italy?", ReplyConfig(maxTokens = 12)).text)
        }

    @Test
    fun `loading reports rising progress on the caller's thread`() = blocking {
        val caller = Thread.currentThread()
        val shares = mutableListOf<Float>()
        Engine(config).use { engine -> engine.initialize { if (Thread.currentThread() == caller) shares += it } }
        assertEquals(shares.distinct().sorted(), shares)
        assertTrue(shares.size > 10 && shares.first() == 0f && shares.last() == 1f, "$shares")
    }

    @Test
    fun `a lower budget streams weights and changes no token`() =
        withEngine(EngineConfig(Models.smolLm.path, maxNumTokens = 256)) { engine ->
            val expected = engine.createConversation().use { it.sendMessageAsync("Hi", tokens(4)).ids() }
            val limits = MachineLimits(1e11, 1e10, 1e9)
            val plan = engine.plan(memoryBudgetBytes = 90L shl 20, limits = limits)
            assertEquals(90L shl 20, plan.peakBytes)
            assertTrue(plan.streamedWeightBytes > 0 && plan.smallestBudgetBytes < plan.peakBytes, "$plan")
            assertTrue(plan.decodeTokensPerSecond!! < engine.plan(limits = limits).decodeTokensPerSecond!!)
            with(engine.plan()) {
                assertEquals(peakBytes, residentWeightBytes + cacheBytes + scratchBytes + encoderBytes + otherBytes)
            }

            engine.setMemoryBudget(90L shl 20)
            assertRefused<JuncoException.OutOfMemory>("the smallest that would do") { engine.setMemoryBudget(1 shl 20) }
            assertEquals(90L shl 20, engine.memory().budgetBytes)
            assertTrue(engine.memory().streamedWeightBytes > 0)
            assertEquals(expected, engine.createConversation().sendMessageAsync("Hi", tokens(4)).ids())
        }
}
