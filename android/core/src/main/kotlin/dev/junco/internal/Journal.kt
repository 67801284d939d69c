package dev.junco.internal

import kotlin.time.DurationUnit
import kotlin.time.TimeSource

/** An engine's latest events, for the log and for bug reports. A line must never hold a user's text. */
internal class Journal {
    private val start = TimeSource.Monotonic.markNow()
    private val lines = ArrayDeque<String>()

    fun note(line: String, isWarning: Boolean = false) {
        Platform.current.log(line, isWarning)
        keep(line)
    }

    fun noteFallback(line: String) {
        Platform.current.logFallback(line)
        keep(line)
    }

    private fun keep(line: String) = synchronized(lines) {
        if (lines.size == KEPT_LINES) lines.removeFirst()
        lines.addLast("${start.elapsedNow().toString(DurationUnit.SECONDS, 1)} $line")
    }

    fun read(): List<String> = synchronized(lines) { lines.toList() }

    private companion object {
        const val KEPT_LINES = 40
    }
}
