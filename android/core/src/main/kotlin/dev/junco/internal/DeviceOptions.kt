package dev.junco.internal

import dev.junco.EngineConfig
import dev.junco.SustainedMode

/** As `library_folders` in junco.h: the caller's, and then the platform's. */
internal class LibraryFolders(given: List<String>) {
    private val all = given + Platform.current.libraryDirs
    val count = all.size
    val joined = all.cStrings("a library folder")
}

/** As `JUNCO_ENGINE_*`. */
internal fun engineFlags(allowsFp16: Boolean): Int = if (allowsFp16) 0 else 32

internal fun engineFlags(config: EngineConfig): Int {
    var flags = engineFlags(config.allowsFp16)
    if (config.sustained == SustainedMode.ON) flags += 2 // an NPU's clocks are chosen as it opens
    if (config.strict) flags += 8
    if (config.resetVerdicts) flags += 16
    if (config.npu.awaitsGraphs) flags += 64
    return flags
}

/** As `placement` in junco.h, whose `devices` would otherwise take the encoders too. The later rules win. */
internal fun placementRules(config: EngineConfig): String {
    val encoders = "vision=${config.visionBackend},audio=${config.audioBackend}"
    val overrides = config.placement
    if (overrides.isNullOrEmpty()) return encoders
    // A device with no target would join the audio encoder's chain.
    requireArgument('=' in overrides.substringBefore(',')) {
        "the placement \"$overrides\" does not say what to place; write it as in attention=gpu"
    }
    return "$encoders,$overrides"
}
