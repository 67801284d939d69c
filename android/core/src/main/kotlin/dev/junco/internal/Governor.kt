package dev.junco.internal

import dev.junco.EngineConfig
import dev.junco.JuncoException
import dev.junco.MemoryUsage
import dev.junco.SustainedMode
import dev.junco.internal.Platform.Visibility
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.launch

/**
 * Sets an engine's budget and pacing from what its owner asked for and what the system reports.
 * `leastBytes` gives a budget under which every open conversation can still fill its context. Unless it
 * `isGoverned` the engine has neither to set, and only what the system reports is kept.
 */
internal class Governor(
    private val engine: Handle,
    private val config: EngineConfig,
    private val journal: Journal,
    private val isGoverned: Boolean,
    private val leastBytes: () -> Long,
) : Platform.Listener {
    private val inOrder = CoroutineScope(Workers.limitedParallelism(1))
    private var askedBytes = config.memoryBudgetBytes

    /** What `askedBytes` came to, while a smaller budget stands in for it. */
    private var fullBytes: Long? = null

    @Volatile
    var visibility = Visibility.VISIBLE
        private set

    @Volatile
    var thermalStatus: Int? = null
        private set

    @Volatile
    private var isHot = false

    @Volatile
    var sustained = config.sustained
        set(mode) {
            if (!isGoverned && mode == SustainedMode.ON) throw ungoverned("sustained mode")
            field = mode
            pace()
        }

    val isSustained get() = sustained == SustainedMode.ON ||
        (isGoverned && sustained == SustainedMode.WHEN_HOT && isHot)

    @Synchronized
    fun setBudget(bytes: Long?) = withFullBudget {
        engine.use { Native.setMemory(it, nativeBudget(bytes)) }
        askedBytes = bytes
        journal.note("budget set to ${bytes ?: "automatic"}")
    }

    /** For what must not be sized by a budget that is only shrunk for now. */
    @Synchronized
    fun <T> withFullBudget(block: () -> T): T {
        restore()
        try {
            return block()
        } finally {
            shrink()
        }
    }

    /**
     * Android tells of no return to the front in a process without activities, nor of waking a cached one for
     * a job.
     */
    fun beforeWork() {
        if (visibility == Visibility.VISIBLE) return
        show(if (Platform.current.isInFront) Visibility.VISIBLE else Visibility.HIDDEN)
    }

    override fun onVisibility(visibility: Visibility) = later { show(visibility) }

    override fun onLowMemory() = later {
        engine.use(Native::releaseEncoders)
        journal.note("memory is low: released the encoders", isWarning = true)
    }

    override fun onThermalStatus(status: Int) = later {
        if (status != (thermalStatus ?: 0)) journal.note("thermal status $status", isWarning = status >= SEVERE)
        isHot = status >= SEVERE || (isHot && status > LIGHT)
        pace()
        thermalStatus = status
    }

    private fun later(change: () -> Unit) {
        inOrder.launch {
            try {
                change()
            } catch (failure: JuncoException) {
                if (!engine.isClosed) journal.note("could not follow the system: ${failure.message}", isWarning = true)
            }
        }
    }

    /** Not synchronized on the governor, which a change of budget holds for as long as a layer takes. */
    private fun pace() = synchronized(inOrder) {
        engine.use { Native.setSustained(it, isSustained) }
    }

    @Synchronized
    private fun show(next: Visibility) {
        if (next == visibility) return
        visibility = next
        if (next == Visibility.VISIBLE) restore() else shrink()
        journal.note("${next.name.lowercase()}: the budget is ${budgetNow()}")
    }

    private fun budgetNow() = engine.use { MemoryUsage.from(Record(Native.memory(it))).budgetBytes }

    private fun restore() {
        if (fullBytes != null) engine.use { Native.setMemory(it, nativeBudget(askedBytes)) }
        fullBytes = null
    }

    private fun shrink() {
        if (!isGoverned) return
        if (visibility == Visibility.VISIBLE || config.hiddenMemoryBudgetBytes == EngineConfig.UNLIMITED) return
        val full = fullBytes ?: budgetNow()
        val wanted = if (visibility == Visibility.CACHED) 0 else config.hiddenMemoryBudgetBytes ?: (full / 2)
        try {
            val bytes = maxOf(wanted, leastBytes())
            if (bytes >= full) return restore()
            engine.use {
                Native.releaseEncoders(it)
                Native.setMemory(it, bytes)
            }
            fullBytes = full
        } catch (refused: JuncoException.OutOfMemory) {
            journal.note("kept the budget: ${refused.message}", isWarning = true)
        }
    }

    private companion object {
        const val LIGHT = 1
        const val SEVERE = 3
    }
}

private fun ungoverned(what: String) = JuncoException.Unsupported(
    "LiteRT-LM, which runs .litertlm models, has no $what; do without that, or use a GGUF file of the model",
)

/** Refuses what only a governor could give. */
internal fun requireUngoverned(config: EngineConfig) {
    val hidden = config.hiddenMemoryBudgetBytes
    if (hidden != null && hidden != EngineConfig.UNLIMITED) throw ungoverned("memory budget")
    if (config.sustained == SustainedMode.ON) throw ungoverned("sustained mode")
}

/** As `memory_bytes` in junco.h. */
internal fun nativeBudget(bytes: Long?): Long {
    requireArgument(bytes == null || bytes > 0) {
        "a memory budget of $bytes bytes is not positive; give null for the automatic one"
    }
    return if (bytes == EngineConfig.UNLIMITED) -1 else bytes ?: 0
}
