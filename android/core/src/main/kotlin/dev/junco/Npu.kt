package dev.junco

import dev.junco.internal.Record

/**
 * How [Backend.NPU] is used.
 *
 * @property soc The chip to compile for, such as "SM8650". Null is this device's. On a desktop it is the chip that
 *   Qualcomm's emulator plays.
 * @property chunkTokens The tokens that the NPU takes at a time; fewer are padded. Null is 64.
 * @property cacheBytes The most that compiled graphs take in [EngineConfig.cacheDir]. Null is 8 GiB.
 * @property awaitsGraphs Whether work waits for the graphs to be compiled and loaded, as it does in strict mode. If
 *   not, the next device in the chain serves meanwhile.
 */
public class NpuConfig(
    public val soc: String? = null,
    public val chunkTokens: Int? = null,
    public val cacheBytes: Long? = null,
    public val awaitsGraphs: Boolean = false,
)

/**
 * The counts of graphs are since the engine was initialized.
 *
 * @property layers That an NPU has now.
 * @property heldBytes What the budget charges for those.
 * @property cachedGraphs That were found whole in the cache.
 * @property damagedGraphs That were found damaged there, and compiled again.
 * @property isPreparing More layers are on their way, in the background.
 */
public data class NpuStats internal constructor(
    val layers: Int,
    val heldBytes: Long,
    val compiledGraphs: Int,
    val cachedGraphs: Int,
    val damagedGraphs: Int,
    val isPreparing: Boolean,
) {
    internal companion object {
        fun from(record: Record) = NpuStats(
            layers = record.int(),
            heldBytes = record.long(),
            compiledGraphs = record.int(),
            cachedGraphs = record.int(),
            damagedGraphs = record.int(),
            isPreparing = record.boolean(),
        )
    }
}

/**
 * What a budget gives an NPU.
 *
 * @property layers The first so many of [wantedLayers].
 * @property heldBytes Its copies of their weights.
 * @property compilingBytes The most that one graph takes, for a while.
 * @property compilingBudgetBytes With a smaller budget, only graphs that [Engine.compile] has made can be loaded.
 * @property wholeBudgetBytes With which it would have all the layers that it wants.
 */
public data class NpuPlan internal constructor(
    val layers: Int,
    val wantedLayers: Int,
    val heldBytes: Long,
    val compilingBytes: Long,
    val compilingBudgetBytes: Long,
    val wholeBudgetBytes: Long,
) {
    internal companion object {
        fun from(record: Record) = NpuPlan(
            layers = record.int(),
            wantedLayers = record.int(),
            heldBytes = record.long(),
            compilingBytes = record.long(),
            compilingBudgetBytes = record.long(),
            wholeBudgetBytes = record.long(),
        ).takeIf { it.wantedLayers > 0 }
    }
}

/** Of [Engine.export]. */
public enum class GraphFormat {
    /** With the model's own quantised values. */
    ONNX,

    /** With int8 weights and a scale for each row. */
    TFLITE,
}
