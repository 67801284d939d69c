package dev.junco.internal

import java.lang.ref.PhantomReference
import java.lang.ref.ReferenceQueue
import java.nio.ByteBuffer
import java.util.concurrent.ConcurrentHashMap
import kotlin.concurrent.thread

/** Closes each `junco_buffer` once its bytes are unreachable. `java.lang.ref.Cleaner` needs API level 33. */
internal object Reaper {
    private val queue = ReferenceQueue<ByteBuffer>()

    /** A reference is queued only if it is itself reachable. */
    private val pointers = ConcurrentHashMap<Any, Long>()

    val openCount get() = pointers.size

    init {
        thread(name = "junco-reaper", isDaemon = true) {
            while (true) {
                val unreachable = queue.remove()
                Native.closeBuffer(pointers.getValue(unreachable))
                pointers.remove(unreachable)
            }
        }
    }

    /** `bytes` must be the very buffer that JNI made, which its slices and views keep reachable. */
    fun closeAfter(bytes: ByteBuffer, pointer: Long) {
        // The lock's release keeps `bytes` reachable until its reference is in the map.
        synchronized(bytes) { pointers[PhantomReference(bytes, queue)] = pointer }
    }
}
