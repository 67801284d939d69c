package dev.junco.internal

import dev.junco.JuncoException

/** A native object that may be closed at any time, and is freed once nothing is using it. */
internal class Handle(private val pointer: Long, private val what: String, private val free: (Long) -> Unit) {
    private var users = 1 // the owner, until it closes

    @Volatile
    var isClosed = false
        private set

    @Synchronized
    fun acquire(): Long {
        if (isClosed) throw JuncoException.BadState("the $what is closed; make a new one")
        users++
        return pointer
    }

    fun release() {
        val wasLast = synchronized(this) { --users == 0 }
        if (wasLast) free(pointer)
    }

    inline fun <T> use(block: (Long) -> T): T {
        val pointer = acquire()
        try {
            return block(pointer)
        } finally {
            release()
        }
    }

    fun close() {
        synchronized(this) {
            if (isClosed) return
            isClosed = true
        }
        release()
    }
}
