package dev.junco.store

import dev.junco.JuncoException
import kotlinx.coroutines.sync.Mutex
import java.io.File
import java.io.IOException
import java.nio.file.Files
import java.nio.file.StandardCopyOption
import java.util.Properties
import java.util.concurrent.ConcurrentHashMap

/** The files behind one name of a store. A model has its name only once it is whole. */
internal class Slot(val file: File) {
    val partial = File(file.path + PARTIAL)
    private val recordFile = File(file.path + RECORD)

    /** Held by whatever is writing the files, in any store of this process. */
    val mutex: Mutex get() = mutexes.computeIfAbsent(file.absoluteFile) { Mutex() }

    /** What a download needs to carry on. `validator` names the version of the remote file that [partial] is of. */
    data class Record(
        val remote: RemoteFile,
        val validator: String? = null,
        val sha256: String? = null,
        val wholeBytes: Long? = null,
        val problem: String? = null,
    )

    /** Null if there is none, or it is unreadable: the download then starts again. */
    var record: Record?
        get() = runCatching(::readRecord).getOrNull()
        set(record) {
            if (record == null) Files.deleteIfExists(recordFile.toPath()) else writeRecord(record)
        }

    private fun readRecord(): Record {
        val fields = Properties()
        recordFile.inputStream().use(fields::load)
        return Record(
            remote = RemoteFile(fields.getProperty("url"), file.name, fields.getProperty("given-sha256")),
            validator = fields.getProperty("validator"),
            sha256 = fields.getProperty("sha256"),
            wholeBytes = fields.getProperty("size")?.toLong(),
            problem = fields.getProperty("problem"),
        )
    }

    private fun writeRecord(record: Record) {
        val values = mapOf(
            "version" to 1,
            "url" to record.remote.url,
            "given-sha256" to record.remote.sha256,
            "validator" to record.validator,
            "sha256" to record.sha256,
            "size" to record.wholeBytes,
            "problem" to record.problem,
        )
        val fields = Properties()
        for ((key, value) in values) {
            if (value != null) fields.setProperty(key, "$value")
        }
        val next = File("${recordFile.path}.new")
        next.outputStream().use { fields.store(it, null) }
        Files.move(next.toPath(), recordFile.toPath(), StandardCopyOption.ATOMIC_MOVE)
    }

    /**
     * Records that `remote` is wanted here. What has arrived is kept if it may be of the same file, as a hash shows
     * even at a new address.
     */
    fun expect(remote: RemoteFile): Record {
        val kept = record?.takeIf { it.remote == remote || (remote.sha256 != null && it.sha256 == remote.sha256) }
        if (kept == null) Files.deleteIfExists(partial.toPath())
        val next = kept?.copy(remote = remote, problem = null) ?: Record(remote)
        record = next
        return next
    }

    /** Gives [partial] its name if it is a whole model file, and otherwise deletes it. */
    fun finish(origin: String) {
        val verdict = examinePart(partial)
        if (verdict.state == ModelState.CUT_OFF || verdict.state == ModelState.DAMAGED) {
            partial.delete()
            val why = verdict.problem?.replace("'$partial'", "it")
            throw JuncoException.Format("$origin is not a whole model file: $why")
        }
        Files.move(partial.toPath(), file.toPath(), StandardCopyOption.ATOMIC_MOVE)
        record = null
    }

    fun delete() = listOf(file, partial, recordFile).forEach { Files.deleteIfExists(it.toPath()) }

    fun requireRoom(bytes: Long) {
        val free = file.absoluteFile.parentFile.usableSpace
        if (bytes <= free) return
        val shortage = "${file.name} needs ${bytes shr 20} MiB more, but only ${free shr 20} are free"
        throw JuncoException.Io("$shortage; make room and try again")
    }

    inline fun <T> writing(block: () -> T): T = try {
        Files.createDirectories(file.absoluteFile.parentFile.toPath())
        block()
    } catch (failure: IOException) {
        throw JuncoException.Io(
            "cannot store ${file.name}: ${failure.message}; check the storage and its free space",
            failure,
        )
    }

    companion object {
        const val PARTIAL = ".part"
        const val RECORD = ".download"
        private val mutexes = ConcurrentHashMap<File, Mutex>()
    }
}
