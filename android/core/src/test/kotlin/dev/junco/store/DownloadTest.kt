package dev.junco.store

import dev.junco.JuncoException
import dev.junco.blocking
import dev.junco.eventually
import dev.junco.testing.FileServer
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import dev.junco.testing.sha256
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.launch
import org.junit.After
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import java.util.concurrent.CountDownLatch
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.milliseconds

class DownloadTest {
    @get:Rule val folder = TemporaryFolder()

    private val model = Models.tiny.readBytes()
    private val changed = model.copyOf().also { it[100_000]++ }
    private val server = FileServer(model)
    private val remote = RemoteFile(server.url())

    /** A new one each time, as after the process has died. */
    private val store get() = ModelStore(folder.root, 2.milliseconds)

    @After fun stop() = server.close()

    private fun assertOnlyFileIs(expected: ByteArray) {
        assertEquals(listOf("model.gguf"), folder.root.list()!!.toList())
        assertContentEquals(expected, File(folder.root, "model.gguf").readBytes())
    }

    @Test
    fun `a redirect brings the hash, and the token stays with its host`() = blocking {
        FileServer(model).use { storage ->
            server.script += { answer(307, "Location: /moved") }
            server.script += {
                answer(302, "Location: ${storage.url("signed?a=b c")}", "X-Linked-ETag: \"${sha256(changed)}\"")
            }
            assertRefused<JuncoException.Download>("not ${sha256(changed)}") {
                store.get(RemoteFile(server.url(), token = "secret"))
            }
            val tokens = (server.requests + storage.requests).map { it["authorization"] }
            assertEquals(listOf("Bearer secret", "Bearer secret", null), tokens)
            assertFalse(folder.root.listFiles()!!.any { "secret" in it.readText() || it.length() > 2000 })

            var last: Pair<Long, Long?>? = null
            server.script += { answer(302, "Location: ${storage.url()}", "X-Linked-ETag: \"${sha256(model)}\"") }
            assertEquals(ModelState.READY, store.get(remote) { bytes, whole -> last = bytes to whole }.state)
            assertEquals(model.size.toLong() to model.size.toLong(), last)
            assertOnlyFileIs(model)
        }
    }

    @Test
    fun `however often the connection drops, no byte is fetched twice`() = blocking {
        val random = Random(5)
        val cuts = List(12) { random.nextInt(1, model.size / 13) }
        for (cut in cuts) server.script += { serve(sent = cut) }
        store.download(RemoteFile(server.url(), sha256 = sha256(model).uppercase()))
        val ranges = cuts.runningReduce(Int::plus).map { "bytes=$it-" }
        assertEquals(listOf(null) + ranges, server.requests.map { it["range"] })
        assertOnlyFileIs(model)
    }

    @Test
    fun `a cancelled download is listed, and carries on`() = blocking {
        val hangUp = CountDownLatch(1)
        server.script += {
            serve(sent = 300_000)
            hangUp.await()
        }
        val download = launch { store.download(remote) }
        eventually {
            val listed = store.list().singleOrNull()
            listed?.state == ModelState.DOWNLOADING && listed.sizeBytes == 300_000L
        }
        download.cancel()
        hangUp.countDown()
        download.join()
        val waiting = store.list().single()
        assertEquals(
            StoredModel(waiting.file, ModelState.WAITING, 300_000, model.size.toLong(), remote = remote),
            waiting,
        )
        store.download(waiting.remote!!)
        assertEquals("bytes=300000-", server.requests.last()["range"])
        assertOnlyFileIs(model)
    }

    @Test
    fun `two versions of a file are never joined, whatever the server heeds`() = blocking {
        val answers = listOf<FileServer.Exchange.() -> Unit>(
            { serve() },
            { serve(heedsRange = false) },
            { serve(heedsIfRange = false) },
            { answer(416) },
        )
        for (answer in answers) {
            store.delete("model.gguf")
            server.content = model
            server.script += { serve(sent = 200_000) }
            server.script += {
                server.content = changed
                answer(503)
            }
            server.script += answer
            store.download(remote)
            assertOnlyFileIs(changed)
        }
    }

    @Test
    fun `each failure says why, and whether to try again`() = blocking {
        suspend fun failure(words: String, times: Int, answer: FileServer.Exchange.() -> Unit): Boolean {
            repeat(times) { server.script += answer }
            val isTemporary = assertRefused<JuncoException.Download>(words) { store.download(remote) }.isTemporary
            assertTrue(server.script.isEmpty())
            assertContains(store.list().single().problem!!, words)
            return isTemporary
        }
        assertFalse(failure("HTTP 404", 1) { answer(404) })
        assertFalse(failure("give a token", 1) { answer(401) })
        assertFalse(failure("more than 10 times", 10) { answer(302, "Location: /again") })
        assertFalse(failure("invalid or not encrypted", 1) { answer(302, "Location: file:///nothing.gguf") })
        assertTrue(failure("HTTP 503", 4) { answer(503) })
        assertTrue(failure("HTTP 429", 1) { answer(429, "Retry-After: 3600") })
        server.close()
        assertTrue(failure("check the connection", 0) {})
    }

    @Test
    fun `a login page never gets the model's name`() = blocking {
        server.content = "<!DOCTYPE html><html>Accept the terms</html>".toByteArray()
        assertRefused<JuncoException.Format>("not a whole model file") { store.get(remote) }
        assertFalse(File(folder.root, "model.gguf").exists())
    }

    @Test
    fun `several downloads at once fetch once, and replace a file that is cut off`() = blocking {
        File(folder.root, "model.gguf").writeBytes(model.copyOf(5000))
        List(4) { async { store.get(remote) } }.awaitAll()
        assertEquals(1, server.requests.size)
        assertOnlyFileIs(model)
    }
}
