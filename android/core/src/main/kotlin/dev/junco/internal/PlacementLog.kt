package dev.junco.internal

import dev.junco.JuncoException
import dev.junco.PlacementRow

/** Reads an engine's placement, and notes each row the first time that it is there. */
internal class PlacementLog(private val engine: Handle, private val journal: Journal) {
    private val noted = HashSet<Any>()

    fun rows(): List<PlacementRow> = engine.use { pointer ->
        Record.readAll { Native.placement(pointer, it) }.map(PlacementRow::from)
    }

    @Synchronized
    fun noteNewRows() {
        try {
            // Rows are never taken away, so their count tells whether any is new.
            if (engine.use { Native.placement(it, emptyArray()) } == noted.size) return
            for (row in rows()) {
                if (!noted.add(Triple(row.phase, row.part, row.device))) continue
                val isDoubtful = row.unverified != null
                if (row.isFallback) journal.noteFallback(row.summary) else journal.note(row.summary, isDoubtful)
            }
        } catch (_: JuncoException) {
            // The engine is closed or memory is short, neither of which is to replace the call's own outcome.
        }
    }
}
