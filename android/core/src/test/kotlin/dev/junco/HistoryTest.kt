package dev.junco

import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import dev.junco.testing.bytes
import dev.junco.testing.chirp
import dev.junco.testing.wav
import kotlinx.coroutines.flow.toList
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertNotNull
import kotlin.test.assertTrue

class HistoryTest {
    @get:Rule val folder = TemporaryFolder()

    private val file get() = File(folder.root, "a chat é🐦.junco")

    private val turns = List(6) { if (it % 2 == 0) Message.user("q$it ".repeat(12)) else Message.model("a$it") }

    private suspend fun Engine.coldIds(history: List<Message>) =
        createConversation(ConversationConfig(initialMessages = history)).use { it.replyAsync(tokens(8)).ids() }

    private suspend fun Engine.chat(count: Int) = createConversation().apply {
        for (turn in 0..<count step 2) {
            setHistory(turns.take(turn + 1))
            reply(tokens(1))
        }
        setHistory(turns.take(count))
    }

    @Test
    fun `the history is read back as it was given`() = withEngine { engine ->
        val calls = listOf(ToolCall("first", "{\"a\": \"🐦\"}"), ToolCall("second", "{}"))
        val given = listOf(Message.user("a\u0000🐦"), Message.model("b", "why", calls), Message.tool("c"))
        val conversation = engine.createConversation(ConversationConfig("Be brief.", given))
        val history = conversation.history()
        assertEquals(listOf(Role.SYSTEM, Role.USER, Role.MODEL, Role.TOOL), history.map { it.role })
        assertEquals(listOf("Be brief.", "a\u0000🐦", "b", "c"), history.map { it.text })
        assertEquals("why" to calls, history[2].thought to history[2].toolCalls)
        conversation.rewind(0)
        assertEquals(history.take(1), conversation.history())
        assertRefused<JuncoException.BadArgument>("-1") { conversation.rewind(-1) }
    }

    @Test
    fun `a whole history and an edit are read only from a checkpoint`() = withEngine { engine ->
        val conversation = engine.chat(6)
        val next = conversation.sendMessageAsync("next", tokens(8)).toList()
        assertEquals(engine.coldIds(turns + Message.user("next")), next.ids())
        assertTrue(next.stats.cachedTokens > 2 * next.stats.prefilledTokens, "${next.stats}")

        conversation.rewind(4)
        val edited = conversation.sendMessageAsync("other", tokens(8)).toList()
        assertEquals(engine.coldIds(turns.take(4) + Message.user("other")), edited.ids())
        assertTrue(edited.stats.cachedTokens > edited.stats.prefilledTokens, "${edited.stats}")
    }

    @Test
    fun `regenerating replaces the last reply, and a fork goes its own way`() = withEngine { engine ->
        val conversation = engine.chat(4)
        val first = conversation.sendMessageAsync("next", tokens(8)).ids()
        val twin = conversation.fork()
        assertEquals(first, conversation.regenerateAsync(tokens(8)).ids())
        assertEquals(twin.history(), conversation.history())
        conversation.close()
        val again = twin.regenerateAsync(tokens(8)).toList()
        assertEquals(first, again.ids())
        assertTrue(again.stats.cachedTokens > 2 * again.stats.prefilledTokens, "${again.stats}")
        engine.close()
        assertRefused<JuncoException.BadState>("closed") { twin.history() }
    }

    @Test
    fun `a saved chat returns with its media in another engine, and as messages in another model`() = blocking {
        val (history, expected) = open(gemmaConfig()).use { engine ->
            val conversation = engine.createConversation()
            conversation.sendMessage(
                Contents.of(Content.AudioBytes(wav(chirp(8000).bytes())), Content.Text("a")),
                tokens(4),
            )
            conversation.save(file.path)
            conversation.history() to conversation.sendMessageAsync("b", tokens(8)).ids()
        }
        open(gemmaConfig()).use { engine ->
            val conversation = engine.createConversation()
            val restored = conversation.restore(file.path)
            assertEquals(Restored(2, conversation.tokenCount, null), restored)
            assertEquals(history, conversation.history())
            assertEquals(1, history[0].clips)
            val next = conversation.sendMessageAsync("b", tokens(8)).toList()
            assertEquals(expected to 0, next.ids() to next.stats.audioTokens)

            conversation.setHistory(turns)
            conversation.reply(tokens(1))
            conversation.save(file.path)
        }
        open().use { engine ->
            val restored = engine.createConversation().restore(file.path)
            assertEquals(7 to 0, restored.messages to restored.cachedTokens)
            assertNotNull(restored.whyReadAgain)
        }
    }

    @Test
    fun `the command carries on a chat that Kotlin saved`() = withEngine { engine ->
        val conversation = engine.chat(4)
        conversation.save(file.path)
        val plain = File(folder.root, "plain").also(file::renameTo)
        val expected = conversation.sendMessageAsync("next", tokens(8)).ids()
        assertEquals(expected, commandsIds(Models.tiny, 8, "--session", plain.path, "-p", "next"))
    }

    @Test
    fun `a damaged file is refused, and nothing changes`() = withEngine { engine ->
        val conversation = engine.chat(2)
        conversation.save(file.path)
        val damaged = file.readBytes().also { it[it.size / 2]++ }
        file.writeBytes(damaged)
        conversation.add(Message.user("more"))
        assertRefused<JuncoException.Format>("damaged") { conversation.restore(file.path) }
        assertContentEquals(damaged, file.readBytes())
        assertEquals(3, conversation.history().size)
    }

    @Test
    fun `a full context is an error, unless the oldest turns may go`() = withEngine { engine ->
        suspend fun reply(drops: Boolean) = engine.createConversation(
            ConversationConfig(initialMessages = turns + turns, maxNumTokens = 200, dropsOldestTurns = drops),
        ).sendMessageAsync("last", tokens(8)).toList()
        assertRefused<JuncoException.ContextFull>("200") { reply(drops = false) }
        val events = reply(drops = true)
        val kept = (turns + turns).drop(events.stats.droppedMessages)
        assertEquals(engine.coldIds(kept + Message.user("last")), events.ids())
    }
}
