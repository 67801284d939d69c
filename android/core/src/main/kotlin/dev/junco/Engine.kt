package dev.junco

import dev.junco.internal.Governor
import dev.junco.internal.Handle
import dev.junco.internal.Journal
import dev.junco.internal.LibraryFolders
import dev.junco.internal.Native
import dev.junco.internal.PlacementLog
import dev.junco.internal.Platform
import dev.junco.internal.Record
import dev.junco.internal.Workers
import dev.junco.internal.cString
import dev.junco.internal.engineFlags
import dev.junco.internal.loadNativeLibrary
import dev.junco.internal.nativeBudget
import dev.junco.internal.placementRules
import dev.junco.internal.requireArgument
import dev.junco.internal.requireUngoverned
import dev.junco.internal.toDirect
import dev.junco.internal.trace
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.time.TimeSource

/**
 * One loaded model. Any thread may use it, the main one included: what takes time suspends.
 * Every failure is a [JuncoException]. It holds its memory until it is closed.
 */
public class Engine(public val config: EngineConfig) : AutoCloseable {
    internal inner class Loaded(pointer: Long) {
        val model = ModelInfo.from(Record(Native.model(pointer)))
        val info = EngineInfo.from(Record(Native.describe(pointer)))

        // Through this object, whatever uses the handle keeps a ModelSource.Buffer reachable.
        val handle = Handle(pointer, "engine") { free(it) }
        val governor = Governor(handle, config, journal, isGoverned = !model.isLiteRtLm, ::leastBudgetBytes)
        val placement = PlacementLog(handle, journal)
        var watch: AutoCloseable? = null

        private fun free(pointer: Long) {
            Native.closeEngine(pointer)
            journal.note("closed")
        }

        private fun leastBudgetBytes(): Long {
            val configs = conversations.map { it.config }.ifEmpty { listOf(ConversationConfig()) }
            return configs.sumOf { planNow(this, it, EngineConfig.UNLIMITED, info.encoders, null).smallestBudgetBytes }
        }
    }

    internal val journal = Journal()
    internal val conversations = CopyOnWriteArrayList<Conversation>()
    private val initializing = Mutex()
    private val lock = Any()

    @Volatile
    private var isClosed = false

    @Volatile
    private var loadedOrNull: Loaded? = null

    internal val loaded: Loaded
        get() {
            if (isClosed) throw JuncoException.BadState(CLOSED)
            return loadedOrNull
                ?: throw JuncoException.BadState("the engine is not initialized; call initialize() first")
        }

    public val isInitialized: Boolean get() = loadedOrNull != null && !isClosed
    public val model: ModelInfo get() = loaded.model
    public val info: EngineInfo get() = loaded.info

    /** It may be changed at any time. */
    public var sustained: SustainedMode
        get() = loaded.governor.sustained
        set(mode) {
            loaded.governor.sustained = mode
        }

    /**
     * Opens the model and reads its weights in. `onProgress` gets shares from 0 to 1, in the caller's context.
     * It may be called again after a failure or a cancellation, and the engine must be closed either way.
     */
    public suspend fun initialize(onProgress: (Float) -> Unit = {}): Unit = initializing.withLock {
        val start = TimeSource.Monotonic.markNow()
        onProgress(0f)
        if (loadedOrNull == null) withContext(Workers) { trace("open", ::open) }
        var progress = 0.0
        while (config.preload && progress < 1) {
            val before = progress
            onWorker { engine ->
                trace("preload") {
                    do { // It stands still while it waits for an NPU's graph, and can then be cancelled.
                        val last = progress
                        progress = Native.preload(engine, progress)
                    } while (progress > last && progress < minOf(before + PROGRESS_STEP, 1.0))
                }
            }
            if (progress > before && progress < 1) onProgress(progress.toFloat())
        }
        journal.note("loaded ${model.architecture} in ${start.elapsedNow()}: $info, ${memory()}")
        onProgress(1f)
    }

    private fun open() {
        if (isClosed) throw JuncoException.BadState(CLOSED)
        var pointer = 0L
        try {
            loadNativeLibrary()
            nativeBudget(config.hiddenMemoryBudgetBytes)
            pointer = config.model.open(::openNative)
            if (ModelInfo.from(Record(Native.model(pointer))).isLiteRtLm) prepareLiteRtLm(pointer)
            config.mmproj?.open { Native.attach(pointer, it.path, it.fd, it.offset, it.length, it.memory) }
            synchronized(lock) {
                if (isClosed) throw JuncoException.BadState(CLOSED)
                val opened = Loaded(pointer)
                opened.governor.sustained = config.sustained
                opened.watch = Platform.current.watch(opened.governor)
                loadedOrNull = opened
            }
        } catch (failure: Throwable) {
            if (pointer != 0L) Native.closeEngine(pointer)
            journal.note("could not open the model: ${failure.message}", isWarning = true)
            throw failure
        }
    }

    /** LiteRT-LM loads with the context that a conversation has asked for, and the preload comes before any. */
    private fun prepareLiteRtLm(engine: Long) {
        requireUngoverned(config)
        val context = contextOf(ConversationConfig())
        val made = Native.createConversation(engine, null, context, 0, 0, speculates = false, dropsOldest = false)
        Native.closeConversation(made)
    }

    private fun openNative(source: ModelSource.Opened): Long {
        val folders = LibraryFolders(config.libraryDirs)
        return Native.open(
            path = source.path,
            fd = source.fd,
            offset = source.offset,
            length = source.length,
            memory = source.memory,
            threads = positiveOrZero(config.threads, "threads"),
            tier = config.cpuTier?.cString("cpuTier"),
            memoryBytes = nativeBudget(config.memoryBudgetBytes),
            flags = engineFlags(config),
            devices = config.backend.toString().cString("the back end"),
            placement = placementRules(config).cString("the placement"),
            cacheFolder = (config.cacheDir ?: Platform.current.cacheDir)?.cString("cacheDir"),
            libraryFolders = folders.joined,
            libraryFolderCount = folders.count,
            soc = config.npu.soc?.cString("the chip"),
            npuChunkTokens = positiveOrZero(config.npu.chunkTokens, "the NPU's chunkTokens"),
            npuCacheBytes = config.npu.cacheBytes?.coerceAtLeast(1) ?: 0,
        )
    }

    /** Conversations take turns with the engine's cores, and share its budget. */
    public suspend fun createConversation(config: ConversationConfig = ConversationConfig()): Conversation {
        var conversation: Conversation? = null
        try {
            onWorker { engine ->
                loaded.governor.withFullBudget {
                    val pointer = Native.createConversation(
                        engine = engine,
                        systemPrompt = config.systemInstruction?.cString("the system instruction"),
                        contextTokens = contextOf(config),
                        chunkTokens = chunkOf(config),
                        kvType = config.cacheType.ordinal,
                        speculates = config.speculates,
                        dropsOldest = config.dropsOldestTurns,
                    )
                    conversation = Conversation(this, loadedOrNull!!, pointer, config).also(conversations::add)
                }
            }
            if (isClosed) throw JuncoException.BadState(CLOSED)
            val made = checkNotNull(conversation)
            for (message in config.initialMessages) made.add(message)
            return made
        } catch (failure: Throwable) {
            conversation?.close()
            throw failure
        }
    }

    /** With `parsesSpecial`, spellings of special tokens become those tokens, so it is not for a user's text. */
    public suspend fun tokenize(text: String, parsesSpecial: Boolean = false, addsBos: Boolean = false): IntArray =
        onWorker {
            val bytes = text.encodeToByteArray()
            val flags = (if (parsesSpecial) 1 else 0) or (if (addsBos) 2 else 0)
            Native.tokenize(it, bytes.toDirect(), bytes.size, flags)
        }

    /** Special tokens are spelt out, and bytes that make no character become U+FFFD. */
    public suspend fun detokenize(tokens: IntArray): String =
        onWorker { Native.detokenize(it, tokens.toDirect(), tokens.size).decodeToString() }

    /**
     * What such a conversation would take under a budget, by default the one in force. It reads no weight.
     * A budget that is too small is [JuncoException.OutOfMemory], whose message names the smallest.
     */
    public suspend fun plan(
        conversation: ConversationConfig = ConversationConfig(),
        memoryBudgetBytes: Long? = null,
        usesMedia: Boolean = config.mmproj != null,
        limits: MachineLimits? = null,
    ): MemoryPlan = withContext(Workers) {
        planNow(loaded, conversation, memoryBudgetBytes, if (usesMedia) info.encoders else 0, limits)
    }

    private fun planNow(
        loaded: Loaded,
        conversation: ConversationConfig,
        budget: Long?,
        encoders: Int,
        limits: MachineLimits?,
    ) = loaded.handle.use {
        val record = Native.plan(
            engine = it,
            memoryBytes = nativeBudget(budget),
            contextTokens = contextOf(conversation),
            chunkTokens = chunkOf(conversation),
            kvType = conversation.cacheType.ordinal,
            speculates = conversation.speculates,
            encoders = encoders,
            macsPerSecond = limits?.int8MultiplyAddsPerSecond ?: 0.0,
            readBytesPerSecond = limits?.memoryBytesPerSecond ?: 0.0,
            storageBytesPerSecond = limits?.storageBytesPerSecond ?: 0.0,
        )
        MemoryPlan.from(Record(record))
    }

    /** Keeps every thread of the engine busy for about a second. */
    public suspend fun measure(): MachineLimits = onWorker {
        val record = Record(Native.measure(it))
        MachineLimits(
            int8MultiplyAddsPerSecond = record.double(),
            memoryBytesPerSecond = record.double(),
            storageBytesPerSecond = record.double(),
        )
    }

    /**
     * As [EngineConfig.memoryBudgetBytes]. The memory is free when it returns, and replies carry on with the same
     * results. A budget that is too small is [JuncoException.OutOfMemory], and leaves the old one in force.
     */
    public suspend fun setMemoryBudget(bytes: Long?): Unit = withContext(Workers) { loaded.governor.setBudget(bytes) }

    /** Gives back the memory of the image and audio encoders, which load again when they are next needed. */
    public suspend fun releaseEncoders(): Unit = onWorker(Native::releaseEncoders)

    /** A row for each phase, part and device that has really run. It does not wait for running work. */
    public fun placement(): List<PlacementRow> = loaded.placement.rows()

    /** Starts timing each operation on the CPU afresh, or stops and keeps the rows for [profile]. */
    public fun setProfiling(isOn: Boolean): Unit = loaded.handle.use { Native.setProfiling(it, isOn) }

    /** A row for each operation that was timed, by phase and then the longest first. */
    public fun profile(): List<ProfileRow> =
        loaded.handle.use { engine -> Record.readAll { Native.profile(engine, it) } }.map(ProfileRow::from)

    /**
     * For an app's own tests on a device. Throws an [AssertionError] unless that part has run in that phase, and only
     * on `backend`, or on the devices that it chains. Null stands for any part, or any phase.
     */
    public fun assertRanOn(backend: Backend, part: Part? = null, phase: Phase? = null) {
        requireArgument(backend != Backend.AUTO) { "nothing runs on AUTO; name a device" }
        val rows = placement()
        val matching = rows.filter { (part == null || it.part == part) && (phase == null || it.phase == phase) }
        val subject = listOfNotNull(phase, part).joinToString(".").ifEmpty { "the model" }
        val (verdict, shown) = when {
            matching.isEmpty() -> "$subject has not run; send a message that needs it first" to rows
            matching.any { it.device !in backend } -> "$subject did not run only on $backend" to matching
            matching.any { it.unverified != null } -> "$subject cannot be confirmed to have run on $backend" to matching
            else -> return
        }
        throw AssertionError(verdict + shown.joinToString("") { "\n${it.summary}" })
    }

    /**
     * Puts every graph in the cache, for the NPU that [config] names, so that no later start has to. That can take
     * many minutes, and what is done stays if it is cancelled. It loads none, so an engine that is only for this needs
     * no [EngineConfig.preload]. Without a route to that NPU it is [JuncoException.Placement].
     */
    public suspend fun compile(onProgress: (Float) -> Unit = {}) {
        do {
            val progress = onWorker { trace("compile") { Native.compile(it) } }
            onProgress(progress.toFloat())
        } while (progress < 1)
    }

    public suspend fun npu(): NpuStats = onWorker { NpuStats.from(Record(Native.npu(it))) }

    /**
     * Writes each layer's [Part.MLP], or with [Part.ATTENTION] its projections, as graphs for another runtime, of
     * [NpuConfig.chunkTokens] tokens. Returns how many files that made in `directory`.
     */
    public suspend fun export(part: Part, format: GraphFormat, directory: String): Int = onWorker {
        Native.export(
            engine = it,
            part = part.toString().cString("the part"),
            format = format.name.lowercase().cString("the format"),
            folder = directory.cString("the directory"),
            tokens = config.npu.chunkTokens ?: 0,
        )
    }

    /** No budget counts it. It may be the first use of the text model's devices, and then tries them. */
    public suspend fun createSharedBuffer(sizeBytes: Int): SharedBuffer = onWorker {
        requireArgument(sizeBytes > 0) { "a buffer cannot have $sizeBytes bytes; give at least 1" }
        SharedBuffer(Native.createBuffer(it, sizeBytes), sizeBytes)
    }

    public fun memory(): MemoryUsage = loaded.handle.use { MemoryUsage.from(Record(Native.memory(it))) }

    public fun heat(): Heat {
        val governor = loaded.governor
        val record = Record(loaded.handle.use(Native::heat))
        return Heat(
            headroom = record.double().takeUnless(Double::isNaN),
            duty = record.double(),
            restTime = record.duration(),
            source = record.string(),
            thermalStatus = governor.thermalStatus,
            isSustained = governor.isSustained,
        )
    }

    /**
     * For a bug report: the device, model, settings, memory, heat, placement and latest events, but no prompt or
     * reply. It never fails.
     */
    public fun diagnostics(): String = buildString {
        appendLine("platform: ${Platform.current.description}")
        with(config) {
            appendLine("source: ${model.javaClass.simpleName}, mmproj ${mmproj != null}, preload $preload")
            appendLine("budget: $memoryBudgetBytes, hidden $hiddenMemoryBudgetBytes, context $maxNumTokens")
            appendLine("back ends: $backend, vision $visionBackend, audio $audioBackend, overrides $placement")
            appendLine("strict $strict, fp16 $allowsFp16, resets verdicts $resetVerdicts")
        }
        try {
            listOfNotNull(info, model, memory(), if (model.isLiteRtLm) null else heat()).forEach(::appendLine)
            appendLine("${loaded.governor.visibility}, sustained $sustained, ${conversations.size} conversations")
            for (row in placement()) appendLine("placement: ${row.summary}")
        } catch (failure: JuncoException) {
            appendLine(failure.message)
        }
        journal.read().forEach(::appendLine)
    }

    /**
     * Closes its conversations too. It may be called twice and from any thread, and does not wait for running
     * work, which stops.
     */
    override fun close() {
        synchronized(lock) {
            if (isClosed) return
            isClosed = true
        }
        conversations.forEach(Conversation::close)
        loadedOrNull?.watch?.close()
        loadedOrNull?.handle?.close()
    }

    private suspend fun <T> onWorker(block: (Long) -> T): T = withContext(Workers) { loaded.handle.use(block) }

    private fun contextOf(conversation: ConversationConfig) =
        positiveOrZero(conversation.maxNumTokens ?: config.maxNumTokens, "maxNumTokens")

    private fun chunkOf(conversation: ConversationConfig) = positiveOrZero(conversation.chunkTokens, "chunkTokens")

    private fun positiveOrZero(count: Int?, name: String): Int {
        requireArgument(count == null || count > 0) { "$name is $count; give at least 1, or null for the default" }
        return count ?: 0
    }

    public companion object {
        private const val CLOSED = "the engine is closed; make a new one"
        private const val PROGRESS_STEP = 0.02

        /**
         * What this machine has for junco and what it lacks, as `junco doctor` lists it. It needs no model, and loads
         * every device's driver. The arguments are as in [EngineConfig].
         */
        public suspend fun survey(libraryDirs: List<String> = emptyList(), allowsFp16: Boolean = true): List<Finding> =
            withContext(Workers) {
                loadNativeLibrary()
                val flags = engineFlags(allowsFp16 = allowsFp16)
                val folders = LibraryFolders(libraryDirs)
                Record.readAll { Native.survey(flags, folders.joined, folders.count, it) }.map(Finding::from)
            }
    }
}
