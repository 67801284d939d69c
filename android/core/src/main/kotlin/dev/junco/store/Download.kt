package dev.junco.store

import dev.junco.JuncoException
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.delay
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.launch
import java.io.FileOutputStream
import java.io.IOException
import java.net.HttpURLConnection
import java.net.URI
import java.security.MessageDigest
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds

/** One file's download into its slot, on a thread that may block. */
internal class Download(
    private val slot: Slot,
    private val remote: RemoteFile,
    private val firstPause: Duration,
    private val onProgress: suspend (Long, Long?) -> Unit,
) {
    private var record = slot.expect(remote)
        set(next) {
            field = next
            slot.record = next
        }
    private var pauseAsked: Duration? = null

    suspend fun run() {
        try {
            fetchWithRetries()
            checkHash()
            slot.finish("$remote")
        } catch (failure: JuncoException) {
            record = record.copy(problem = failure.message)
            throw failure
        }
    }

    /** Only tries that get no further than any before are counted. */
    private suspend fun fetchWithRetries() {
        var failures = 0
        var most = slot.partial.length()
        while (true) {
            try {
                return fetch()
            } catch (failure: JuncoException.Download) {
                failures = if (slot.partial.length() > most) 0 else failures + 1
                most = maxOf(most, slot.partial.length())
                val pause = pauseAsked ?: (firstPause * (1 shl failures))
                if (!failure.isTemporary || failures == MAX_FAILURES || pause > MAX_PAUSE) throw failure
                delay(pause)
            }
        }
    }

    private suspend fun fetch() {
        val isTooLong = slot.partial.length() > (record.wholeBytes ?: Long.MAX_VALUE)
        val isOfKnownVersion = record.validator != null || record.sha256 != null
        if (isTooLong || !isOfKnownVersion) slot.partial.delete()
        val start = slot.partial.length()
        if (start > 0 && start == record.wholeBytes) return
        var uri = remote.uri
        var sha256 = remote.sha256
        repeat(MAX_REDIRECTS) {
            uri = request(uri, start) { response, status ->
                pauseAsked = response.getHeaderField("Retry-After")?.toIntOrNull()?.seconds
                sha256 = sha256 ?: response.getHeaderField("X-Linked-ETag")?.trim('"')?.takeIf { it.matches(SHA256) }
                if (status in REDIRECTS) return@request redirect(uri, response.getHeaderField("Location").orEmpty())
                receive(response, status, start, sha256)
                null
            } ?: return
        }
        throw failure("it is redirected more than $MAX_REDIRECTS times; check the address", isTemporary = false)
    }

    private suspend fun <T> request(uri: URI, start: Long, handle: suspend (HttpURLConnection, Int) -> T): T =
        coroutineScope {
            val connection = network { uri.toURL().openConnection() } as HttpURLConnection
            connection.instanceFollowRedirects = false
            connection.connectTimeout = TIMEOUT_MILLISECONDS
            connection.readTimeout = TIMEOUT_MILLISECONDS
            connection.setRequestProperty("Accept-Encoding", "identity")
            if (start > 0) {
                connection.setRequestProperty("Range", "bytes=$start-")
                record.validator?.let { connection.setRequestProperty("If-Range", it) }
            }
            if (uri.scheme == remote.uri.scheme && uri.authority == remote.uri.authority) {
                remote.token?.let { connection.setRequestProperty("Authorization", "Bearer $it") }
            }
            val closer = launch(start = CoroutineStart.UNDISPATCHED) {
                try {
                    awaitCancellation()
                } finally {
                    connection.disconnect() // which also ends a read that is waiting
                }
            }
            val result = handle(connection, network { connection.responseCode })
            closer.cancel()
            result
        }

    private fun redirect(from: URI, location: String): URI {
        fun URI.isEncrypted() = scheme.equals("https", ignoreCase = true)
        val to = runCatching { webAddress(location.replace(" ", "%20"), from) }.getOrNull()
        if (to == null || (from.isEncrypted() && !to.isEncrypted())) {
            val why = "it is redirected to an address that is invalid or not encrypted; use another source"
            throw failure(why, isTemporary = false)
        }
        return to
    }

    private suspend fun receive(response: HttpURLConnection, status: Int, start: Long, sha256: String?) {
        val strongTag = response.getHeaderField("ETag")?.takeUnless { it.startsWith("W/") }
        val validator = strongTag ?: response.getHeaderField("Last-Modified")
        when (status) {
            HttpURLConnection.HTTP_OK -> {
                slot.partial.delete()
                record = Slot.Record(remote, validator, sha256, response.contentLengthLong.takeIf { it >= 0 })
            }

            HttpURLConnection.HTTP_PARTIAL -> {
                val range = CONTENT_RANGE.matchEntire(response.getHeaderField("Content-Range").orEmpty())?.groupValues
                val whole = range?.get(2)?.toLongOrNull()
                // Not every server heeds If-Range.
                val isSameVersion = sha256 == record.sha256 && (sha256 != null || validator == record.validator)
                val isSameSize = record.wholeBytes == null || whole == record.wholeBytes
                if (range?.get(1) != "$start" || !isSameVersion || !isSameSize) throw startAgain()
                record = record.copy(wholeBytes = whole, problem = null)
            }

            RANGE_NOT_SATISFIABLE -> throw startAgain()

            401, 403 -> throw failure(
                "the server refused it (HTTP $status); if the model is gated, accept its terms and give a token",
                isTemporary = false,
            )

            408, 429, in 500..599 -> throw failure(
                "the server is busy or failing (HTTP $status); try again later",
                isTemporary = true,
            )

            else -> throw failure("the server answered with HTTP $status; check the address", isTemporary = false)
        }
        var done = slot.partial.length()
        val whole = record.wholeBytes
        slot.requireRoom((whole ?: done) - done)
        FileOutputStream(slot.partial, true).use { out ->
            val input = network { response.inputStream }
            val buffer = ByteArray(BUFFER_BYTES)
            while (true) {
                onProgress(done, whole)
                val count = network { input.read(buffer) }
                if (count < 0) break
                out.write(buffer, 0, count)
                done += count
            }
            out.fd.sync()
        }
        if (whole != null && done != whole) {
            throw failure("the connection ended early; try again to carry on", isTemporary = true)
        }
    }

    private suspend fun checkHash() {
        val expected = record.sha256 ?: return
        val digest = MessageDigest.getInstance("SHA-256")
        slot.partial.inputStream().use { input ->
            val buffer = ByteArray(BUFFER_BYTES)
            while (true) {
                currentCoroutineContext().ensureActive()
                val count = input.read(buffer)
                if (count < 0) break
                digest.update(buffer, 0, count)
            }
        }
        val found = digest.digest().joinToString("") { it.toUByte().toString(16).padStart(2, '0') }
        if (found != expected) {
            slot.partial.delete()
            throw failure(
                "its SHA-256 is $found, not $expected, so it was deleted; check the hash, or download it again",
                isTemporary = false,
            )
        }
    }

    private suspend fun <T> network(call: () -> T): T {
        currentCoroutineContext().ensureActive()
        try {
            return call()
        } catch (lost: IOException) {
            currentCoroutineContext().ensureActive()
            val why = "${lost.javaClass.simpleName}: ${lost.message}; check the connection, and try again to carry on"
            throw failure(why, isTemporary = true, cause = lost)
        }
    }

    private fun startAgain(): JuncoException {
        slot.partial.delete()
        return failure("it has changed on the server; try again", isTemporary = true)
    }

    private fun failure(why: String, isTemporary: Boolean, cause: Throwable? = null) =
        JuncoException.Download("cannot download $remote: $why", isTemporary, cause)

    private companion object {
        const val MAX_REDIRECTS = 10
        const val MAX_FAILURES = 4
        const val TIMEOUT_MILLISECONDS = 30_000
        const val BUFFER_BYTES = 1 shl 18
        const val RANGE_NOT_SATISFIABLE = 416
        val MAX_PAUSE = 60.seconds
        val REDIRECTS = setOf(301, 302, 303, 307, 308)
        val CONTENT_RANGE = Regex("bytes (\\d+)-\\d+/(\\d+|\\*)")
    }
}
