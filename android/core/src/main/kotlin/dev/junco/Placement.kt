package dev.junco

import dev.junco.internal.Record
import kotlin.time.Duration

/** Reading a prompt, or generating. Later versions may add phases, which is why it is not an enum. */
public data class Phase internal constructor(private val name: String) {
    override fun toString(): String = name

    public companion object {
        @JvmField public val PREFILL: Phase = Phase("prefill")

        /** Also a prefill of one token alone. */
        @JvmField public val DECODE: Phase = Phase("decode")
    }
}

/** A part of a model that can have a device of its own. Later versions add parts, which is why it is not an enum. */
public data class Part internal constructor(private val name: String) {
    override fun toString(): String = name

    public companion object {
        @JvmField public val PROJECTIONS: Part = Part("projections")

        @JvmField public val ATTENTION: Part = Part("attention")

        @JvmField public val MLP: Part = Part("mlp")

        @JvmField public val HEAD: Part = Part("head")

        @JvmField public val VISION: Part = Part("vision")

        @JvmField public val AUDIO: Part = Part("audio")

        /** The whole text model of a .litertlm file. It is reported, and takes [EngineConfig.backend]. */
        @JvmField public val TEXT: Part = Part("text")
    }
}

/**
 * What one part has done on one device in one phase, since the engine was initialized.
 *
 * @property deviceName Such as "Adreno (TM) 750"; of the CPU, its kernel tier.
 * @property isFallback The device is not the first of a chain that was given. What [Backend.AUTO] chooses never is.
 * @property tokens Of [Part.VISION], patches.
 * @property submissions To the device, each counted for the part that it starts with.
 * @property copiedBytes Between the CPU's memory and the device's, weights included.
 * @property copiedCacheBytes Those of them that were keys, values or recurrent state.
 * @property passedOver The devices before it in the chain.
 * @property isEmulated The CPU plays this device.
 * @property note What had to be mended or worked round, or empty.
 * @property summary All of that in one line.
 * @property unverified Why it cannot be confirmed that the device, which was given the part, ran it; or null.
 */
public data class PlacementRow internal constructor(
    val phase: Phase,
    val part: Part,
    val device: Backend,
    val deviceName: String,
    val isFallback: Boolean,
    val layers: Int,
    val tokens: Long,
    val time: Duration,
    val submissions: Long,
    val copiedBytes: Long,
    val copiedCacheBytes: Long,
    val passedOver: List<PassedOver>,
    val summary: String,
    val isEmulated: Boolean,
    val note: String,
    val unverified: String?,
) {
    /** A device that did not get the part, and why. */
    public data class PassedOver internal constructor(val device: Backend, val reason: String)

    internal companion object {
        fun from(record: Record): PlacementRow {
            val passedOverCount = record.int()
            return PlacementRow(
                isFallback = record.boolean(),
                layers = record.int(),
                tokens = record.long(),
                time = record.duration(),
                submissions = record.long(),
                copiedBytes = record.long(),
                copiedCacheBytes = record.long(),
                isEmulated = record.boolean(),
                phase = Phase(record.string()),
                part = Part(record.string()),
                device = Backend.named(record.string()),
                deviceName = record.string(),
                summary = record.string(),
                note = record.string(),
                unverified = record.string().ifEmpty { null },
                passedOver = List(passedOverCount) {
                    PassedOver(device = Backend.named(record.string()), reason = record.string())
                },
            )
        }
    }
}

/**
 * Something that junco can use, and whether this machine has it.
 *
 * @property kind "kernels", "chip", "device" or "library". Later versions add kinds.
 * @property name Such as "i8mm", "gpu" or "libandroid.so".
 * @property detail What it is, or why it is missing and what to do.
 */
public data class Finding internal constructor(
    val kind: String,
    val name: String,
    val isPresent: Boolean,
    val detail: String,
) {
    internal companion object {
        fun from(record: Record) = Finding(
            isPresent = record.boolean(),
            kind = record.string(),
            name = record.string(),
            detail = record.string(),
        )
    }
}
