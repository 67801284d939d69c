// What a file's structure says about it. Only headers are read.

package dev.junco.store

import dev.junco.JuncoException
import dev.junco.ModelInfo
import dev.junco.internal.Native
import dev.junco.internal.Record
import dev.junco.internal.cString
import dev.junco.internal.loadNativeLibrary
import java.io.File

private fun File.cPath() = path.cString("the model's path")

private inline fun verdictOr(file: File, judge: () -> StoredModel): StoredModel {
    loadNativeLibrary()
    return try {
        judge()
    } catch (failure: JuncoException) {
        val state = if (failure is JuncoException.Unsupported) ModelState.UNSUPPORTED else ModelState.DAMAGED
        StoredModel(file, state, file.length(), problem = failure.message)
    }
}

/** Whether one file is whole, be it a model or only a part of one. */
internal fun examinePart(file: File): StoredModel = verdictOr(file) {
    val size = file.length()
    val whole = Native.wholeSize(file.cPath())
    if (size >= whole) return StoredModel(file, ModelState.READY, size, whole)
    val problem = "'$file' is cut off, and nothing is writing the rest; copy it again"
    StoredModel(file, ModelState.CUT_OFF, size, whole, problem)
}

/** Whether junco can run a model whose parts are whole. */
internal fun examineModel(file: File): StoredModel = verdictOr(file) {
    val record = Record(Native.inspect(file.cPath()))
    val info = ModelInfo.from(record)
    val isMmproj = info.architecture == "clip"
    val problem = record.string().takeUnless { it.isEmpty() || isMmproj }
    StoredModel(
        file = file,
        state = if (problem == null) ModelState.READY else ModelState.UNSUPPORTED,
        sizeBytes = info.fileBytes,
        wholeBytes = info.fileBytes,
        problem = problem,
        info = info,
        isMmproj = isMmproj,
    )
}

/** Publishers name encoders in many ways, so names only give the order of trying, and the engine says which fits. */
internal fun findMmproj(model: File, candidates: List<File>): File? {
    fun File.words() = name.lowercase().split('-', '_', '.', ' ')
    val engine = runCatching { Native.open(model.cPath(), threads = 1) }.getOrElse { return null }
    try {
        return candidates
            .sortedByDescending { file -> file.words().sumOf { if (it in model.words()) 2 else -1 } }
            .firstOrNull { runCatching { Native.attach(engine, it.cPath(), -1, 0, 0, null) }.isSuccess }
    } finally {
        Native.closeEngine(engine)
    }
}
