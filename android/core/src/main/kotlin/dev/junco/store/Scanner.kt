package dev.junco.store

import kotlinx.coroutines.delay
import java.io.File
import kotlin.math.abs
import kotlin.time.Duration

/**
 * Lists a store. A file is being written if its time is within `quiet` of now, and it has been seen to change.
 * One scan runs at a time.
 */
internal class Scanner(private val directory: File, private val quiet: Duration) {
    private data class Stamp(val file: File, val size: Long = file.length(), val modified: Long = file.lastModified())

    private val Stamp.isFresh get() = abs(System.currentTimeMillis() - modified) < quiet.inWholeMilliseconds

    private var stamps = emptyMap<File, Stamp>()
    private var changing = emptySet<File>()

    /** Verdicts, by what they were asked of. Those that a scan does not ask for again are dropped. */
    private var known = HashMap<Any, Any?>()
    private var asked = HashMap<Any, Any?>()

    suspend fun scan(): List<StoredModel> {
        // A file that is new and fresh may be whole or still growing: only a second look tells.
        if (look().any { it.isFresh }) {
            delay(quiet / 4)
            look()
        }
        val models = stamps.keys
            .map { it.name.removeSuffix(Slot.PARTIAL).removeSuffix(Slot.RECORD) }
            .filter(::isModelName)
            .map(::partNames)
            .distinct()
            .map(::judgeModel)
            .sortedBy { it.name.lowercase() }
        val encoders = models.filter { it.isMmproj }.map { it.file }
        val paired = models.map { withMmproj(it, encoders) }
        known = asked
        asked = HashMap()
        return paired
    }

    private fun withMmproj(model: StoredModel, encoders: List<File>): StoredModel {
        val takesOne = model.state == ModelState.READY && model.info?.takesMmproj == true
        if (!takesOne || encoders.isEmpty()) return model
        return model.copy(mmproj = remembered("mmproj", encoders + model.file) { findMmproj(model.file, encoders) })
    }

    /** Notes what has changed, and gives the files that are new. */
    private fun look(): List<Stamp> {
        val before = stamps
        val files = directory.listFiles { file -> file.isFile && !file.name.startsWith(".") }
        stamps = files.orEmpty().associateWith { Stamp(it) }
        changing = stamps
            .filter { (file, now) -> now.isFresh && (file in changing || before.getOrDefault(file, now) != now) }
            .keys
        return stamps.values.filter { it.file !in before }
    }

    @Suppress("UNCHECKED_CAST")
    private fun <T> remembered(question: String, files: List<File>, answer: () -> T): T {
        val key = question to files.map(stamps::get)
        val verdict = if (key in known) known[key] as T else answer()
        asked[key] = verdict
        return verdict
    }

    private fun judgeModel(names: List<String>): StoredModel {
        val parts = names.map { judgePart(Slot(File(directory, it))) }
        val first = parts.first().file
        val unready = parts.firstOrNull { it.state == ModelState.COPYING || it.state == ModelState.DOWNLOADING }
            ?: parts.firstOrNull { it.state != ModelState.READY }
            ?: return remembered("model", parts.map { it.file }) { examineModel(first) }
        val whole = parts.mapNotNull { it.wholeBytes }.takeIf { it.size == parts.size }?.sum()
        return unready.copy(file = first, sizeBytes = parts.sumOf { it.sizeBytes }, wholeBytes = whole)
    }

    private fun judgePart(slot: Slot): StoredModel {
        val record = slot.record?.takeIf { slot.file !in stamps || slot.mutex.isLocked }
        if (record != null) {
            return StoredModel(
                file = slot.file,
                state = if (slot.mutex.isLocked) ModelState.DOWNLOADING else ModelState.WAITING,
                sizeBytes = slot.partial.length(),
                wholeBytes = record.wholeBytes,
                problem = record.problem,
                remote = record.remote,
            )
        }
        val present = listOf(slot.file, slot.partial).firstOrNull { it in stamps }
        if (present == null) {
            return StoredModel(slot.file, ModelState.CUT_OFF, 0, problem = "'${slot.file}' is missing; copy it again")
        }
        val verdict = remembered("part", listOf(present)) { examinePart(present) }.copy(file = slot.file)
        val isPartial = present == slot.partial
        if (present in changing || (isPartial && slot.mutex.isLocked)) {
            return verdict.copy(state = ModelState.COPYING, problem = null)
        }
        if (isPartial && verdict.state == ModelState.READY) {
            val problem = "the copy of '${slot.file}' was not finished; copy it again"
            return verdict.copy(state = ModelState.CUT_OFF, problem = problem)
        }
        return verdict
    }
}

private val SPLIT = Regex("(.*)-(\\d{5})-of-(00\\d{3})\\.gguf")

/** The names of all the parts of the model that `name` is one of. */
internal fun partNames(name: String): List<String> {
    val (stem, index, count) = SPLIT.matchEntire(name)?.destructured ?: return listOf(name)
    if (index.toInt() !in 1..count.toInt()) return listOf(name)
    return (1..count.toInt()).map { "$stem-${"$it".padStart(5, '0')}-of-$count.gguf" }
}
