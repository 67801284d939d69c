package dev.junco.testing

import java.net.InetAddress
import java.net.ServerSocket
import java.net.Socket
import java.security.MessageDigest
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.concurrent.thread

fun sha256(bytes: ByteArray) = MessageDigest.getInstance("SHA-256").digest(bytes).joinToString("") { "%02x".format(it) }

/** Serves `content` at every path on the loopback address, with ranges. `script` answers the next requests instead. */
class FileServer(@Volatile var content: ByteArray) : AutoCloseable {
    private val listener = ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"))
    val script = ConcurrentLinkedQueue<Exchange.() -> Unit>()

    /** The headers of each request, by their names in lower case. */
    val requests = CopyOnWriteArrayList<Map<String, String>>()

    fun url(name: String = "model.gguf") = "http://127.0.0.1:${listener.localPort}/$name"

    inner class Exchange(private val socket: Socket, private val headers: Map<String, String>) {
        fun answer(status: Int, vararg lines: String, body: ByteArray = ByteArray(0), sent: Int = body.size) {
            val head = listOf("HTTP/1.1 $status X", "Connection: close", "Content-Length: ${body.size}", *lines, "", "")
            val bytes = head.joinToString("\r\n").toByteArray() + body.copyOf(minOf(sent, body.size))
            socket.getOutputStream().write(bytes)
        }

        fun serve(sent: Int = Int.MAX_VALUE, heedsRange: Boolean = true, heedsIfRange: Boolean = true) {
            val tag = "\"${content.contentHashCode()}\""
            val sendsRange = heedsRange && (!heedsIfRange || headers["if-range"] in setOf(null, tag))
            val start = if (sendsRange) headers["range"]?.filter(Char::isDigit)?.toInt() else null
            when {
                start == null -> answer(200, "ETag: $tag", body = content, sent = sent)

                start >= content.size -> answer(416)

                else -> answer(
                    206,
                    "ETag: $tag",
                    "Content-Range: bytes $start-${content.size - 1}/${content.size}",
                    body = content.copyOfRange(start, content.size),
                    sent = sent,
                )
            }
        }
    }

    private val acceptor = thread(isDaemon = true) {
        while (true) {
            val socket = runCatching(listener::accept).getOrNull() ?: break
            thread(isDaemon = true) { runCatching { socket.use(::handle) } }
        }
    }

    private fun handle(socket: Socket) {
        val lines = socket.getInputStream().bufferedReader().lineSequence().takeWhile(String::isNotEmpty).toList()
        val headers = lines.drop(1).associate { it.substringBefore(':').lowercase() to it.substringAfter(':').trim() }
        requests += headers
        val respond = script.poll() ?: { serve() }
        Exchange(socket, headers).respond()
    }

    /** The port stays open until the thread that waits on it has woken. */
    override fun close() {
        listener.close()
        acceptor.join()
    }
}
