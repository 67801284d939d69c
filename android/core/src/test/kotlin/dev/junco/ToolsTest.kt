package dev.junco

import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.flow.toList
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

private const val PLACE = """{"type": "object", "properties": {"place": {"enum": ["Zürich \"🐦\"", "007"]}},
    "required": ["place"], "additionalProperties": false}"""

private val PLACES = Regex("""\s*\{\s*"place"\s*:\s*"(Zürich \\"🐦\\"|007)"\s*}\s*""")

class ToolsTest {
    private val tools = listOf(Tool("weather", "Says \"how\" it is\noutside.", PLACE), Tool("time"))

    private fun config(seed: Int, schema: String? = null, choice: ToolChoice = ToolChoice.AUTO) = ReplyConfig(
        SamplerConfig(temperature = 1.0, topK = 0, seed = seed.toLong()),
        thinking = false,
        maxTokens = 200,
        schema = schema,
        toolChoice = choice,
        allowsSeveralCalls = false,
    )

    @Test
    fun `an answer is held to its schema`() = withEngine { engine ->
        val answers = List(8) { seed -> engine.createConversation().sendMessage("a", config(seed, PLACE)).text }
        assertTrue(answers.all(PLACES::matches) && answers.toSet().size > 1, "$answers")
        assertRefused<JuncoException.Unsupported>("contains") {
            engine.createConversation().sendMessage("a", config(1, """{"type": "array", "contains": {}}"""))
        }
    }

    @Test
    fun `both families call a tool and go on from its result`() {
        for (model in Models.callers) {
            withEngine(EngineConfig(model.path)) { engine ->
                val conversation = engine.createConversation(ConversationConfig(tools = tools))
                val events = conversation.sendMessageAsync("a", config(1, choice = ToolChoice.of("weather"))).toList()
                val call = events.filterIsInstance<ReplyEvent.Call>().single().call
                assertTrue(call.name == "weather" && PLACES.matches(call.arguments), "$call")
                assertEquals(FinishReason.TOOL_CALLS, events.stats.finishReason)
                assertEquals(listOf(call), conversation.history().last().toolCalls)

                conversation.add(Message.tool("Snow"))
                val reply = conversation.reply(config(1, choice = ToolChoice.NONE))
                assertTrue(reply.toolCalls.isEmpty() && reply.stats.cachedTokens > reply.stats.prefilledTokens)
                assertEquals(
                    listOf(Role.USER, Role.MODEL, Role.TOOL, Role.MODEL),
                    conversation.history().map {
                        it.role
                    },
                )
            }
        }
    }

    @Test
    fun `a tool that was not declared cannot be required`() =
        withEngine(EngineConfig(Models.callers[0].path)) { engine ->
            val conversation = engine.createConversation(ConversationConfig(tools = tools))
            assertRefused<JuncoException.BadArgument>("tide") {
                conversation.sendMessage("a", config(1, choice = ToolChoice.of("tide")))
            }
            assertTrue(conversation.history().isEmpty())
        }
}
