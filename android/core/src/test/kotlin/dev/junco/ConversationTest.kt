package dev.junco

import dev.junco.internal.EventRing
import dev.junco.internal.directBuffer
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.flow.toList
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertNotEquals
import kotlin.test.assertTrue

class ConversationTest {
    @Test
    fun `events come in order, and the figures count them`() = withEngine { engine ->
        val conversation = engine.createConversation(ConversationConfig(chunkTokens = 16))
        val events = conversation.sendMessageAsync("x".repeat(40), tokens(20)).toList()
        val progress = events.takeWhile { it is ReplyEvent.Prefill }.map { it as ReplyEvent.Prefill }
        with(events.stats) {
            assertTrue(progress.size > 3 && progress.zipWithNext().all { (a, b) -> a.readTokens < b.readTokens })
            assertEquals(ReplyEvent.Prefill(promptTokens, promptTokens), progress.last())
            assertEquals(20, events.ids().size)
            assertEquals(20, generatedTokens)
            assertEquals(0, cachedTokens)
            assertEquals(promptTokens, prefilledTokens)
            assertEquals(7, seed)
            assertEquals(FinishReason.MAX_TOKENS, finishReason)
            assertTrue(prefillTime <= timeToFirstToken && decodeTokensPerSecond > 0 && prefillTokensPerSecond > 0)
        }
    }

    @Test
    fun `a flow is cold`() = withEngine { engine ->
        val conversation = engine.createConversation()
        val reply = conversation.sendMessageAsync("a", tokens(2))
        conversation.add(Message.user("first"))
        assertEquals(0, conversation.tokenCount)
        assertTrue(reply.toList().stats.promptTokens < reply.toList().stats.promptTokens)
    }

    @Test
    fun `sampling and thinking are chosen for each message`() = withEngine { engine ->
        val conversation = engine.createConversation(ConversationConfig(thinking = true))
        suspend fun reply(thinking: Boolean?, seed: Long?): Reply {
            conversation.reset()
            return conversation.sendMessage("a", ReplyConfig(SamplerConfig(seed = seed), thinking, maxTokens = 6))
        }
        assertTrue(with(reply(null, 1)) { thought.isNotEmpty() && text.isEmpty() })
        assertTrue(with(reply(false, 1)) { thought.isEmpty() && text.isNotEmpty() })
        val random = reply(false, null)
        assertEquals(random.text, reply(false, random.stats.seed).text)
        assertNotEquals(reply(false, 1).text, reply(false, 2).text)
    }

    @Test
    fun `each sampling value reaches its own field`() = withEngine { engine ->
        val wrong = mapOf(
            "temperature" to SamplerConfig(temperature = -1.0),
            "top-p" to SamplerConfig(topP = 2.0),
            "min-p" to SamplerConfig(minP = 2.0),
            "presence" to SamplerConfig(presencePenalty = 200.0),
            "frequency" to SamplerConfig(frequencyPenalty = 200.0),
            "repetition" to SamplerConfig(repetitionPenalty = 200.0),
        )
        val conversation = engine.createConversation()
        for ((name, sampler) in wrong) {
            assertRefused<JuncoException.BadArgument>(name) {
                conversation.sendMessage("a", ReplyConfig(sampler))
            }
        }
    }

    @Test
    fun `a slow collector loses nothing, even through the smallest ring`() = withEngine { engine ->
        val expected = engine.createConversation().sendMessageAsync("a", tokens(600)).toList()
        val conversation = engine.createConversation().apply { newRing = { EventRing(256) } }
        val events = conversation.sendMessageAsync("a", tokens(600)).onEach { Thread.sleep(1) }.toList()
        assertEquals(commandsIds(Models.tiny, 600, "-p", "a"), events.ids())
        assertEquals(expected.dropLast(1), events.dropLast(1))
    }

    @Test
    fun `a text that is larger than the ring arrives in whole characters`() = withEngine { engine ->
        val prompt = intArrayOf(97)
        val whole = engine.createConversation().complete(prompt, tokens(400)).text().toList().joinToString("")
        val heldBack = whole.take(300).trimEnd { it.isHighSurrogate() }.substringBefore('\u0000')
        assertTrue(heldBack.encodeToByteArray().size > 256)
        val config = ReplyConfig(
            samplerConfig = tokens(0).samplerConfig,
            maxTokens = 400,
            stopStrings = listOf("$heldBack never"),
            ignoresEndOfTurn = true,
        )
        val conversation = engine.createConversation().apply { newRing = { EventRing(256) } }
        val pieces = conversation.complete(prompt, config).text().toList()
        assertTrue(pieces.first().encodeToByteArray().size > 230)
        assertEquals(whole, pieces.joinToString(""))
    }

    @Test
    fun `cancelling the collector stops the model`() = withEngine(EngineConfig(Models.smolLm.path)) { engine ->
        val conversation = engine.createConversation()
        conversation.sendMessageAsync("a", tokens(2000)).first { it is ReplyEvent.Text }
        val count = conversation.tokenCount
        assertTrue(count in 20..200, "$count")
        val next = conversation.sendMessage("b", tokens(1))
        assertTrue(next.stats.promptTokens > count, "what it had said is in the history")
    }

    @Test
    fun `cancelProcess ends a reply with all that it has, and reaches no later one`() =
        withEngine(EngineConfig(Models.smolLm.path)) { engine ->
            val conversation = engine.createConversation()
            val events = conversation.sendMessageAsync("a", tokens(2000))
                .onEach { if (it is ReplyEvent.Text) conversation.cancelProcess() }
                .toList()
            assertEquals(FinishReason.CANCELLED, events.stats.finishReason)
            assertEquals(events.stats.generatedTokens, events.ids().size)
            conversation.cancelProcess()
            assertEquals(FinishReason.MAX_TOKENS, conversation.sendMessage("b", tokens(3)).stats.finishReason)

            val prefill = async { runCatching { conversation.prefill(IntArray(7000) { 100 + it }) } }
            eventually {
                conversation.cancelProcess()
                prefill.isCompleted
            }
            assertTrue(prefill.await().exceptionOrNull() is JuncoException.Cancelled && conversation.tokenCount < 2000)
        }

    @Test
    fun `calls that overlap take turns, even from inside a collector`() = withEngine { engine ->
        val conversation = engine.createConversation()
        val prompts = List(8) { async { conversation.sendMessage("a", tokens(5)).stats.promptTokens } }.awaitAll()
        assertEquals(8, prompts.distinct().size)
        conversation.sendMessageAsync("a", tokens(50)).collect { if (it is ReplyEvent.Prefill) conversation.reset() }
        assertEquals(0, conversation.tokenCount)
    }

    @Test
    fun `a prompt in chunks gives the same logits, and a loop of one's own gives the reply`() = withEngine { engine ->
        val prompt = engine.tokenize("Some text that is long enough to cut. ".repeat(3))
        val whole = engine.createConversation().apply { prefill(prompt) }
        val chunked = engine.createConversation()
        assertRefused<JuncoException.BadState>("prefill()") { chunked.logits() }
        for (chunk in prompt.asList().chunked(17)) chunked.prefill(chunk.toIntArray())
        assertContentEquals(whole.logits(), chunked.logits())
        assertEquals(prompt.size, chunked.tokenCount)

        val ids = List(10) {
            val likeliest = chunked.logits().withIndex().maxBy { it.value }.index
            chunked.decode(likeliest)
            likeliest
        }
        assertEquals(whole.complete(prompt, ReplyConfig(GREEDY, maxTokens = 10, ignoresEndOfTurn = true)).ids(), ids)
    }

    @Test
    fun `what is refused leaves the conversation as it was`() = withEngine { engine ->
        val conversation = engine.createConversation(ConversationConfig(maxNumTokens = 100))
        assertRefused<JuncoException.ContextFull>("100") { conversation.sendMessage("x".repeat(200)) }
        assertRefused<JuncoException.Limit>("") { conversation.sendMessage("x".repeat(9 shl 20)) }
        assertRefused<JuncoException.Limit>("65 stop strings") {
            conversation.sendMessage("a", ReplyConfig(stopStrings = List(65) { "s" }))
        }
        assertRefused<JuncoException.Unsupported>("") {
            conversation.sendMessage(Contents.of(Content.ImagePixels(directBuffer(4), 1, 1)))
        }
        assertRefused<JuncoException.BadArgument>("9999") { conversation.decode(9999) }
        assertRefused<JuncoException.BadArgument>("empty") { conversation.complete(intArrayOf()).toList() }
        assertRefused<JuncoException.BadArgument>("room for 3") { conversation.logits(FloatArray(3)) }
        val events = conversation.sendMessageAsync("a", tokens(500)).toList()
        assertEquals(FinishReason.CONTEXT_FULL, events.stats.finishReason)
        assertEquals(commandsIds(Models.tiny, 10, "-p", "a"), events.ids().take(10))
    }
}
