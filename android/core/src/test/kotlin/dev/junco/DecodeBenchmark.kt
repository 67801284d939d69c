package dev.junco

import kotlinx.coroutines.runBlocking

/**
 * For tools/bench_kotlin.py: MODEL THREADS TOKENS. It prints the tokens a second that reach a collector, by the
 * clock on the wall, for each line of its input.
 */
object DecodeBenchmark {
    @JvmStatic
    fun main(arguments: Array<String>) = runBlocking {
        val (model, threads, count) = arguments
        val reply = ReplyConfig(SamplerConfig(seed = 1), maxTokens = count.toInt(), ignoresEndOfTurn = true)
        open(EngineConfig(model, threads = threads.toInt())).use { engine ->
            while (readlnOrNull() != null) {
                var first = 0L
                var last = 0L
                engine.createConversation(ConversationConfig(speculates = false)).use { conversation ->
                    conversation.complete(intArrayOf(100), reply).collect {
                        if (it is ReplyEvent.Token) last = System.nanoTime()
                        if (first == 0L) first = last
                    }
                }
                println((count.toInt() - 1) * 1e9 / (last - first))
            }
        }
    }
}
