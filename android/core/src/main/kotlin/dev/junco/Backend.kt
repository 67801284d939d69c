package dev.junco

import dev.junco.internal.requireArgument

/**
 * A device to run on, or a chain of them to try in order, such as `Backend.NPU then Backend.GPU`. Whatever the
 * devices turn down runs on the CPU, and [Engine.placement] says why. Later versions add devices.
 */
public class Backend private constructor(private val names: List<String>) {
    /** This, and `next` for what this cannot run. */
    public infix fun then(next: Backend): Backend {
        val chain = devices + next.devices
        requireArgument(this != AUTO && next != AUTO && CPU !in this && chain.distinct() == chain) {
            "$next cannot follow $this; name each device once, CPU last, and AUTO alone"
        }
        return Backend(names + next.names)
    }

    private val devices get() = names.flatMap { if (it == "npu") listOf(it, "qnn", "litert", "nnapi") else listOf(it) }

    /** Whether this is, chains or stands for each of those: [QNN] is in [NPU]. */
    public operator fun contains(other: Backend): Boolean = devices.containsAll(other.names)

    override fun equals(other: Any?): Boolean = other is Backend && names == other.names

    override fun hashCode(): Int = names.hashCode()

    /** As it is written in [EngineConfig.placement], such as "npu,gpu". */
    override fun toString(): String = names.joinToString(",")

    public companion object {
        @JvmField public val CPU: Backend = named("cpu")

        /** Through Vulkan. */
        @JvmField public val GPU: Backend = named("gpu")

        /** [QNN], then [LITERT], then [NNAPI]. It takes the prefill's projections and MLPs, and nothing else. */
        @JvmField public val NPU: Backend = named("npu")

        /** A Snapdragon's NPU, through ONNX Runtime and Qualcomm's plugin, which the app must bring. */
        @JvmField public val QNN: Backend = named("qnn")

        /** An NPU through LiteRT and its maker's libraries, which the app must bring. */
        @JvmField public val LITERT: Backend = named("litert")

        /** An older phone's NPU. */
        @JvmField public val NNAPI: Backend = named("nnapi")

        /** For each part, whichever device is the fastest of those that get it right. */
        @JvmField public val AUTO: Backend = named("auto")

        internal fun named(name: String) = Backend(listOf(name))
    }
}
