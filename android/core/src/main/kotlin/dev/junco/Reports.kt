package dev.junco

import dev.junco.internal.Record
import kotlin.time.Duration

/**
 * What a model's file says. A number that it does not give is 0, and a string is empty.
 *
 * @property hasChatTemplate Without one, only [Conversation.complete] generates.
 * @property takesMmproj Whether junco runs the image and audio encoders of this family.
 * @property embeddingLength The floats in each row of the embeddings of [Conversation.prefill].
 * @property format "gguf" or "litertlm".
 * @property hasImageEncoder Whether the file itself holds one, as only a .litertlm file can; likewise
 *   [hasAudioEncoder].
 * @property backends Of a .litertlm file, those that it allows for text.
 * @property npuTarget The chip that a .litertlm file was compiled for, such as "Qualcomm SM8750".
 */
public data class ModelInfo internal constructor(
    val fileBytes: Long,
    val parameters: Long,
    val vocabularySize: Int,
    val trainedContextTokens: Int,
    val hasChatTemplate: Boolean,
    val canThink: Boolean,
    val takesMmproj: Boolean,
    val name: String,
    val architecture: String,
    val embeddingLength: Int,
    val format: String,
    val hasImageEncoder: Boolean,
    val hasAudioEncoder: Boolean,
    val backends: List<Backend>,
    val npuTarget: String,
) {
    /** Whether Google's LiteRT-LM runs it, which has no tokens, logits, budget or pacing to offer. */
    public val isLiteRtLm: Boolean get() = format == "litertlm"

    internal companion object {
        fun from(record: Record) = ModelInfo(
            fileBytes = record.long(),
            parameters = record.long(),
            vocabularySize = record.int(),
            trainedContextTokens = record.int(),
            hasChatTemplate = record.boolean(),
            canThink = record.boolean(),
            takesMmproj = record.boolean(),
            embeddingLength = record.int(),
            hasImageEncoder = record.boolean(),
            hasAudioEncoder = record.boolean(),
            name = record.string(),
            architecture = record.string(),
            format = record.string(),
            backends = record.string().split(',').filter(String::isNotEmpty).map(Backend::named),
            npuTarget = record.string(),
        )
    }
}

/**
 * What an engine was asked to compute with, and what it takes. [Engine.placement] tells where it really ran.
 *
 * @property version Of the native library.
 * @property device [EngineConfig.backend], such as "cpu", "npu,gpu" or "auto".
 * @property cpuTier The CPU's kernels, such as "i8mm".
 */
public data class EngineInfo internal constructor(
    val threads: Int,
    val takesImages: Boolean,
    val takesAudio: Boolean,
    val version: String,
    val device: String,
    val cpuTier: String,
) {
    /** As `JUNCO_ENCODER_*`. */
    internal val encoders get() = (if (takesImages) 1 else 0) or (if (takesAudio) 2 else 0)

    internal companion object {
        fun from(record: Record): EngineInfo {
            val threads = record.int()
            val encoders = record.int()
            return EngineInfo(
                threads = threads,
                takesImages = encoders and 1 != 0,
                takesAudio = encoders and 2 != 0,
                version = record.string(),
                device = record.string(),
                cpuTier = record.string(),
            )
        }
    }
}

/**
 * The first three are of the whole process, as the kernel counts them, and the rest are the engine's.
 *
 * @property anonymousBytes What cannot be dropped and read back.
 * @property budgetBytes The one in force, or [EngineConfig.UNLIMITED].
 * @property streamedWeightBytes Read from storage again for each token.
 */
public data class MemoryUsage internal constructor(
    val residentBytes: Long,
    val peakResidentBytes: Long,
    val anonymousBytes: Long,
    val budgetBytes: Long,
    val residentWeightBytes: Long,
    val streamedWeightBytes: Long,
) {
    internal companion object {
        fun from(record: Record) = MemoryUsage(
            residentBytes = record.long(),
            peakResidentBytes = record.long(),
            anonymousBytes = record.long(),
            budgetBytes = record.long().takeIf { it >= 0 } ?: EngineConfig.UNLIMITED,
            residentWeightBytes = record.long(),
            streamedWeightBytes = record.long(),
        )
    }
}

/**
 * What one conversation with a full context would take.
 *
 * @property peakBytes The sum of the resident weights, caches, scratch, encoders and the rest, or the budget
 *   if weights are streamed.
 * @property prefillTokensPerSecond An estimate for a short context, or null without [MachineLimits]; likewise
 *   [decodeTokensPerSecond].
 * @property npu Null unless a part has a route to an NPU. The peak counts it too.
 */
public data class MemoryPlan internal constructor(
    val smallestBudgetBytes: Long,
    val peakBytes: Long,
    val residentWeightBytes: Long,
    val streamedWeightBytes: Long,
    val cacheBytes: Long,
    val scratchBytes: Long,
    val encoderBytes: Long,
    val otherBytes: Long,
    val prefillTokensPerSecond: Double?,
    val decodeTokensPerSecond: Double?,
    val npu: NpuPlan?,
) {
    internal companion object {
        fun from(record: Record) = MemoryPlan(
            smallestBudgetBytes = record.long(),
            peakBytes = record.long(),
            residentWeightBytes = record.long(),
            streamedWeightBytes = record.long(),
            cacheBytes = record.long(),
            scratchBytes = record.long(),
            encoderBytes = record.long(),
            otherBytes = record.long(),
            prefillTokensPerSecond = record.double().takeIf { it > 0 },
            decodeTokensPerSecond = record.double().takeIf { it > 0 },
            npu = NpuPlan.from(record),
        )
    }
}

/** The ceilings of prefill, of decode and of streaming: from [Engine.measure], or another device's figures. */
public class MachineLimits(
    public val int8MultiplyAddsPerSecond: Double,
    public val memoryBytesPerSecond: Double,
    public val storageBytesPerSecond: Double,
)

/**
 * @property headroom It rises with heat, and 1 is severe throttling. Null if the device tells nothing.
 * @property duty The share of the time that the engine lets itself work: 1 unless it [isSustained] now.
 * @property restTime In all.
 * @property source Of the headroom: "android", "sysfs" or empty.
 * @property thermalStatus The latest `PowerManager.THERMAL_STATUS_*`, or null off Android.
 */
public data class Heat internal constructor(
    val headroom: Double?,
    val duty: Double,
    val restTime: Duration,
    val source: String,
    val thermalStatus: Int?,
    val isSustained: Boolean,
)
