package dev.junco

/**
 * @property mmproj The file with the model's image and audio encoders.
 * @property memoryBudgetBytes The most that the engine keeps resident, mapped weights included; a larger
 *   model is streamed. The app's own memory is not counted. Null takes nine tenths of what is available.
 * @property hiddenMemoryBudgetBytes The budget while no activity of the app is visible. Null is half of the
 *   usual one, and [UNLIMITED] leaves that alone. It never goes below what the open conversations need.
 * @property maxNumTokens The context of each conversation. Null is 8192, or as much of that as the budget holds.
 * @property threads Null is one for each core that is not a small one.
 * @property cpuTier The highest kernel tier to use, such as "dotprod". Null is the best that the CPU has.
 * @property preload Whether [Engine.initialize] reads the weights in and tries the text model's devices. If not,
 *   the first prompt does.
 * @property backend Where the text model is to run; [visionBackend] and [audioBackend] are for the encoders.
 *   [Engine.placement] tells where each did.
 * @property placement Exceptions that win over those three, as in "prefill.mlp=npu,gpu,decode=cpu". Each is for a
 *   [Phase], a [Part] or both, and the later win. The encoders belong to the prefill.
 * @property strict Whether a part that cannot run on its first choice is [JuncoException.Placement], and not a
 *   fallback.
 * @property libraryDirs Where to look first for the libraries of devices. Android adds the app's own.
 * @property cacheDir Where verdicts on devices, shaders and graphs are kept; "" keeps none. Null is a folder in the
 *   app's `codeCacheDir`, or on a desktop the command's.
 * @property resetVerdicts Whether to try devices afresh, whatever is remembered of them, crashes included.
 * @property allowsFp16 Whether a GPU, or NNAPI, may multiply in 16-bit floats.
 */
public class EngineConfig(
    public val model: ModelSource,
    public val mmproj: ModelSource? = null,
    public val memoryBudgetBytes: Long? = null,
    public val hiddenMemoryBudgetBytes: Long? = null,
    public val maxNumTokens: Int? = null,
    public val sustained: SustainedMode = SustainedMode.WHEN_HOT,
    public val threads: Int? = null,
    public val cpuTier: String? = null,
    public val preload: Boolean = true,
    public val backend: Backend = Backend.CPU,
    public val visionBackend: Backend = Backend.CPU,
    public val audioBackend: Backend = Backend.CPU,
    public val placement: String? = null,
    public val strict: Boolean = false,
    public val libraryDirs: List<String> = emptyList(),
    public val cacheDir: String? = null,
    public val resetVerdicts: Boolean = false,
    public val allowsFp16: Boolean = true,
    public val npu: NpuConfig = NpuConfig(),
) {
    public constructor(
        modelPath: String,
        mmprojPath: String? = null,
        memoryBudgetBytes: Long? = null,
        hiddenMemoryBudgetBytes: Long? = null,
        maxNumTokens: Int? = null,
        sustained: SustainedMode = SustainedMode.WHEN_HOT,
        threads: Int? = null,
        cpuTier: String? = null,
        preload: Boolean = true,
        backend: Backend = Backend.CPU,
        visionBackend: Backend = Backend.CPU,
        audioBackend: Backend = Backend.CPU,
        placement: String? = null,
        strict: Boolean = false,
        libraryDirs: List<String> = emptyList(),
        cacheDir: String? = null,
        resetVerdicts: Boolean = false,
        allowsFp16: Boolean = true,
        npu: NpuConfig = NpuConfig(),
    ) : this(
        ModelSource.Path(modelPath),
        mmprojPath?.let(ModelSource::Path),
        memoryBudgetBytes,
        hiddenMemoryBudgetBytes,
        maxNumTokens,
        sustained,
        threads,
        cpuTier,
        preload,
        backend,
        visionBackend,
        audioBackend,
        placement,
        strict,
        libraryDirs,
        cacheDir,
        resetVerdicts,
        allowsFp16,
        npu,
    )

    public companion object {
        /** As a memory budget. */
        public const val UNLIMITED: Long = Long.MAX_VALUE
    }
}

/** Whether an engine rests between tokens as the device nears its thermal limit. No result changes. */
public enum class SustainedMode {
    OFF,

    /** From when Android reports severe throttling, until it reports light throttling or none. */
    WHEN_HOT,
    ON,
}
