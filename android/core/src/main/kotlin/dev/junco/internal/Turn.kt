package dev.junco.internal

import dev.junco.JuncoException
import kotlinx.coroutines.CompletableJob
import kotlinx.coroutines.Job
import kotlinx.coroutines.async
import kotlinx.coroutines.coroutineScope
import java.util.concurrent.Semaphore
import java.util.concurrent.TimeUnit
import kotlin.coroutines.cancellation.CancellationException

/** One call's use of a conversation, which any thread may stop at any time, even before it has begun. */
internal class Turn {
    /** Completes on [stop]. */
    val stopped: CompletableJob = Job()
    private val wakeUps = Semaphore(0)

    fun stop() {
        stopped.complete()
        wake()
    }

    fun ensureRunning() {
        if (stopped.isCompleted) throw JuncoException.Cancelled("the conversation was cancelled or closed")
    }

    /** Makes [run] poll now. */
    fun wake() = wakeUps.release()

    /**
     * Runs the blocking `work` on one thread while another calls `poll`, the last time after it has ended.
     * Cancelling the coroutine stops the turn, and this returns only once the conversation is idle.
     */
    suspend fun <T> run(conversation: Long, poll: () -> Unit = {}, work: () -> T): T = coroutineScope {
        val watcher = async(Workers) {
            val worker = async { runCatching(work) }
            worker.invokeOnCompletion { wake() }
            do {
                wakeUps.tryAcquire(POLL_MILLISECONDS, TimeUnit.MILLISECONDS)
                val hasEnded = worker.isCompleted
                // Native code forgets a cancel that comes before its work, so it is repeated.
                if (stopped.isCompleted) Native.cancel(conversation)
                poll()
            } while (!hasEnded)
            worker.await()
        }
        try {
            watcher.await().getOrThrow()
        } catch (cancelled: CancellationException) {
            stop()
            throw cancelled
        }
    }

    private companion object {
        /** Under a frame. Each poll takes a core from the engine for a moment. */
        const val POLL_MILLISECONDS = 12L
    }
}
