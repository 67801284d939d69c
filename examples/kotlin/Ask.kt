import dev.junco.Engine
import dev.junco.EngineConfig
import dev.junco.text

suspend fun ask(modelPath: String, question: String, show: (String) -> Unit) {
    Engine(EngineConfig(modelPath, memoryBudgetBytes = 2500L shl 20)).use { engine ->
        engine.initialize()
        engine.createConversation().sendMessageAsync(question).text().collect(show)
    }
}
