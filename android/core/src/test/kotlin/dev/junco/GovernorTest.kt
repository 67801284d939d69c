package dev.junco

import dev.junco.internal.Platform.Visibility
import dev.junco.testing.Models
import kotlinx.coroutines.flow.onEach
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class GovernorTest {
    private fun config(hidden: Long? = null, budget: Long = 400L shl 20) =
        EngineConfig(Models.smolLm.path, null, budget, hidden, maxNumTokens = 512)

    private suspend fun Engine.budgetWhen(visibility: Visibility): Long {
        loaded.governor.onVisibility(visibility)
        eventually { journal.read().last().contains("${visibility.name.lowercase()}: ") }
        return memory().budgetBytes
    }

    @Test
    fun `the budget halves while hidden, falls to the least when cached, and returns`() =
        withEngine(config()) { engine ->
            engine.createConversation()
            assertEquals(200L shl 20, engine.budgetWhen(Visibility.HIDDEN))
            engine.setMemoryBudget(300L shl 20)
            assertEquals(150L shl 20, engine.memory().budgetBytes)
            assertEquals(engine.plan().smallestBudgetBytes, engine.budgetWhen(Visibility.CACHED))
            assertEquals(300L shl 20, engine.budgetWhen(Visibility.VISIBLE))
        }

    @Test
    fun `an app may keep its budget`() = withEngine(config(hidden = EngineConfig.UNLIMITED)) {
        assertEquals(400L shl 20, it.budgetWhen(Visibility.CACHED))
    }

    @Test
    fun `a reply that is hidden half-way fills its context with the same tokens`() =
        withEngine(config(hidden = 1)) { engine ->
            val prompt = IntArray(490) { 100 + it }
            val expected = engine.createConversation().use { it.complete(prompt, tokens(100)).ids() }
            var isHidden = false
            val reply = engine.createConversation().complete(prompt, tokens(100)).onEach {
                if (!isHidden) assertEquals(engine.plan().smallestBudgetBytes, engine.budgetWhen(Visibility.HIDDEN))
                isHidden = true
            }
            assertEquals(expected, reply.ids())
            assertTrue(engine.memory().streamedWeightBytes > 0)
        }

    @Test
    fun `a conversation that is made while hidden gets its whole context`() = withEngine(config(hidden = 1)) { engine ->
        val small = engine.budgetWhen(Visibility.HIDDEN)
        val long = ConversationConfig(maxNumTokens = 4096)
        engine.createConversation(long)
        assertTrue(engine.memory().budgetBytes > small)
        assertEquals(engine.plan(long).smallestBudgetBytes, engine.memory().budgetBytes)
    }

    @Test
    fun `pacing begins at severe throttling, and lasts until it is light`() = withEngine { engine ->
        val paced = listOf(2, 3, 2, 1, 4).map { status ->
            engine.loaded.governor.onThermalStatus(status)
            eventually { engine.heat().thermalStatus == status }
            engine.heat().isSustained
        }
        assertEquals(listOf(false, true, true, false, true), paced)
        engine.sustained = SustainedMode.OFF
        assertEquals(false, engine.heat().isSustained)
    }
}
