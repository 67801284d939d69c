package dev.junco.store

import dev.junco.JuncoException
import dev.junco.internal.InternalJuncoApi
import dev.junco.internal.Workers
import dev.junco.internal.requireArgument
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.distinctUntilChanged
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.launch
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import java.io.File
import java.io.FileOutputStream
import java.io.InputStream
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds

/**
 * A directory of GGUF and .litertlm files, which are opened in place. Anything may copy files into it, such as
 * `junco push`, but only one process may download or import. junco-android adds a constructor that takes a
 * `Context`, and downloads that outlive the screen.
 */
public class ModelStore internal constructor(public val directory: File, private val tick: Duration) {
    public constructor(directory: File) : this(directory, tick = 0.5.seconds)

    private val scanner = Scanner(directory, quiet = tick * 4)
    private val scanning = Mutex()

    /** Every model, by name, judged by its structure. It takes half a second longer if a file has just appeared. */
    public suspend fun list(): List<StoredModel> = withContext(Workers) { scanning.withLock { scanner.scan() } }

    /** The same, and again after each change. */
    public fun watch(): Flow<List<StoredModel>> = flow {
        while (true) {
            emit(list())
            delay(tick)
        }
    }.distinctUntilChanged()

    /**
     * The model of that name, ready to open. If it is being copied in, this waits; if it is missing or cut off, it
     * is downloaded. `onProgress` gets the bytes so far and in all, in the caller's context.
     */
    public suspend fun get(
        remote: RemoteFile,
        onProgress: (bytes: Long, wholeBytes: Long?) -> Unit = { _, _ -> },
    ): StoredModel {
        suspend fun find(): StoredModel? {
            while (true) {
                val found = list().firstOrNull { remote.name in partNames(it.name) }
                if (found?.state != ModelState.COPYING) return found
                onProgress(found.sizeBytes, found.wholeBytes)
                delay(tick)
            }
        }
        var found = find()
        if (found?.state != ModelState.READY) {
            download(remote, onProgress)
            found = find()
        }
        val problem = found?.problem ?: "${remote.name} was deleted while it was being fetched; try again"
        return when (found?.state) {
            ModelState.READY -> found
            ModelState.UNSUPPORTED -> throw JuncoException.Unsupported(problem)
            else -> throw JuncoException.Format(problem)
        }
    }

    /** The same for a model and any mmproj that it has. `onProgress` counts each file by itself. */
    public suspend fun get(
        alias: ModelAlias,
        onProgress: (bytes: Long, wholeBytes: Long?) -> Unit = { _, _ -> },
    ): StoredModel {
        alias.mmproj?.let { get(it, onProgress) }
        return get(alias.model, onProgress)
    }

    /**
     * Downloads a file unless it is here whole. It follows redirects, carries on from what an earlier try left, and
     * checks the hash and the structure before the file gets its name. Cancelling keeps what has arrived.
     */
    public suspend fun download(
        remote: RemoteFile,
        onProgress: (bytes: Long, wholeBytes: Long?) -> Unit = { _, _ -> },
    ): File = write(remote.name, onProgress) { slot, report ->
        if (!slot.isWhole()) Download(slot, remote, tick, report).run()
    }

    /** Copies a model in, from a source that cannot be opened in place. A whole file of that name is never replaced. */
    public suspend fun import(
        name: String,
        sizeBytes: Long?,
        open: () -> InputStream,
        onProgress: (bytes: Long, wholeBytes: Long?) -> Unit = { _, _ -> },
    ): File = write(checkedName(name), onProgress) { slot, report ->
        requireArgument(!slot.isWhole() && slot.record == null) {
            "the store already has $name; delete that first, or choose another name"
        }
        slot.requireRoom(sizeBytes ?: 0)
        try {
            open().use { input ->
                FileOutputStream(slot.partial).use { out ->
                    val buffer = ByteArray(1 shl 20)
                    while (true) {
                        report(slot.partial.length(), sizeBytes)
                        val count = input.read(buffer)
                        if (count < 0) break
                        out.write(buffer, 0, count)
                    }
                    out.fd.sync()
                }
            }
            slot.finish(name)
        } finally {
            slot.partial.delete()
        }
    }

    /**
     * Deletes a model with all its parts, or what there is of it, once any download of it has ended. An engine
     * that has it open carries on.
     */
    public suspend fun delete(name: String) {
        requireArgument(File(name).name == name && isModelName(name)) {
            "'$name' is not a model of the store; give a name from list()"
        }
        for (part in partNames(name)) write(part) { slot, _ -> slot.delete() }
    }

    /** Lists the file as [ModelState.WAITING], for a download that the system will start later. */
    @InternalJuncoApi
    public suspend fun expect(remote: RemoteFile) {
        if (Slot(File(directory, remote.name)).mutex.isLocked) return
        write(remote.name) { slot, _ ->
            if (!slot.isWhole()) slot.expect(remote)
        }
    }

    private fun Slot.isWhole() =
        file.exists() && examinePart(file).state in setOf(ModelState.READY, ModelState.UNSUPPORTED)

    /**
     * Runs `block` with the name to itself. What it reports also checks for a cancel, and only the latest reaches
     * a slow caller.
     */
    private suspend fun write(
        name: String,
        onProgress: (Long, Long?) -> Unit = { _, _ -> },
        block: suspend (Slot, suspend (Long, Long?) -> Unit) -> Unit,
    ): File {
        val slot = Slot(File(directory, name))
        val progress = Channel<Pair<Long, Long?>>(Channel.CONFLATED)
        coroutineScope {
            launch(Workers) {
                slot.mutex.withLock {
                    slot.writing {
                        block(slot) { bytes, whole ->
                            ensureActive()
                            progress.trySend(bytes to whole)
                        }
                    }
                }
                progress.close()
            }
            for ((bytes, whole) in progress) onProgress(bytes, whole)
        }
        return slot.file
    }
}
