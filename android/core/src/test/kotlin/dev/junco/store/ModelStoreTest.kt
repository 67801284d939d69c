package dev.junco.store

import dev.junco.EngineConfig
import dev.junco.JuncoException
import dev.junco.blocking
import dev.junco.open
import dev.junco.testing.FileServer
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.launch
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import java.io.IOException
import java.io.InputStream
import java.io.RandomAccessFile
import java.io.SequenceInputStream
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.milliseconds

class ModelStoreTest {
    @get:Rule val folder = TemporaryFolder()

    private val model = Models.tiny.readBytes()
    private val store by lazy { ModelStore(folder.root, 200.milliseconds) }

    private fun put(name: String, bytes: ByteArray) = File(folder.root, name).apply { writeBytes(bytes) }

    private suspend fun states() = store.list().associate { it.name to it.state }

    private suspend fun copySlowly(file: File) = RandomAccessFile(file, "rw").use { out ->
        val piece = model.size / 40
        for (start in model.indices step piece) {
            out.write(model, start, minOf(piece, model.size - start))
            delay(30)
        }
    }

    @Test
    fun `files are judged by their structure, and opened in place`() = blocking {
        put("Whole é.GGUF", model)
        put("cut.gguf", model.copyOf(model.size - 1))
        put("empty.gguf", ByteArray(0))
        put("page.gguf", "<!DOCTYPE html><html>Please log in</html>".toByteArray())
        put("future.gguf", model.copyOf().also { it[4] = 9 })
        val renamed = String(model, Charsets.ISO_8859_1).replace("qwen35", "qwen99")
        put("other.gguf", renamed.toByteArray(Charsets.ISO_8859_1))
        put("left.gguf.part", model)
        put("split-00002-of-00002.gguf", model)
        put("notes.txt", model)
        put("._Whole é.GGUF", ByteArray(9))
        folder.newFolder("folder.gguf")
        val expected = mapOf(
            "cut.gguf" to ModelState.CUT_OFF,
            "empty.gguf" to ModelState.CUT_OFF,
            "future.gguf" to ModelState.UNSUPPORTED,
            "left.gguf" to ModelState.CUT_OFF,
            "other.gguf" to ModelState.UNSUPPORTED,
            "page.gguf" to ModelState.DAMAGED,
            "split-00001-of-00002.gguf" to ModelState.CUT_OFF,
            "Whole é.GGUF" to ModelState.READY,
        )
        assertEquals(expected, states())
        val models = store.list()
        assertEquals(model.size.toLong(), models.first().wholeBytes)
        assertTrue(models.all { (it.problem == null) == (it.state == ModelState.READY) })
        open(EngineConfig(models.last().file.path)).use { assertEquals(models.last().info, it.model) }
        for (name in expected.keys) store.delete(name)
        assertEquals(setOf("notes.txt", "._Whole é.GGUF", "folder.gguf"), folder.root.list()!!.toSet())
    }

    @Test
    fun `a litertlm file is judged, downloaded and imported as a GGUF one is`() = blocking {
        val made = File(folder.newFolder(), "made")
        Models.run("${Models.checkout}/build/tests/write_hollow_litertlm", made.path)
        val whole = made.readBytes()
        put("cut.litertlm", whole.copyOf(whole.size - 1))
        put("pointer.litertlm", "version https://git-lfs.github.com/spec/v1\n".toByteArray())
        store.import("imported.LITERTLM", null, whole::inputStream)
        FileServer(whole).use { store.download(RemoteFile(it.url("fetched.litertlm"))) }
        val expected = mapOf(
            "cut.litertlm" to ModelState.CUT_OFF,
            "fetched.litertlm" to ModelState.READY,
            "imported.LITERTLM" to ModelState.READY,
            "pointer.litertlm" to ModelState.DAMAGED,
        )
        assertEquals(expected, states())
        assertEquals(whole.size.toLong(), store.list().first().wholeBytes)
        assertContains(store.list().last().problem!!, "Git LFS pointer")
    }

    @Test
    fun `the aliases are the command's, and one gets a model with its mmproj`() = blocking {
        val listed = Models.run("${Models.checkout}/build/junco", "list", "--aliases", "--json").decodeToString()
        val names = Regex("\"(?:name|model|mmproj)\": \"([^\"]+)").findAll(listed).map { it.groupValues[1] }
        fun RemoteFile.hubName() = url.replace("https://huggingface.co/", "hf:").replace("/resolve/main", "")
        assertEquals(names.toList(), ModelAlias.all.flatMap { listOf(it.name) + it.files.map { f -> f.hubName() } })
        assertRefused<JuncoException.BadArgument>("qwen3.5:9b") { ModelAlias.named("qwen") }

        val alias = ModelAlias.named("Gemma4:E2B")
        val model = put(alias.model.name, Models.gemma.readBytes())
        val mmproj = put(alias.mmproj!!.name, Models.mmproj.readBytes())
        assertEquals(model to mmproj, store.get(alias).let { it.file to it.mmproj })
    }

    @Test
    fun `a growing file is a copy in progress, with its whole size`() = blocking {
        val file = put("pushed.gguf", ByteArray(0))
        launch(Dispatchers.IO) { copySlowly(file) }
        val seen = mutableListOf<StoredModel>()
        store.watch().onEach(seen::addAll).first { it.single().state == ModelState.READY }
        assertEquals(listOf(ModelState.COPYING, ModelState.READY), seen.map { it.state }.distinct())
        assertTrue(seen.any { it.sizeBytes < model.size && it.wholeBytes == model.size.toLong() })
    }

    @Test
    fun `a copy that stops becomes cut off`() = blocking {
        val file = put("pushed.gguf", ByteArray(0))
        val copy = launch(Dispatchers.IO) { copySlowly(file) }
        assertEquals(ModelState.COPYING, store.list().single().state)
        copy.cancel()
        val settled = store.watch().first { it.single().state != ModelState.COPYING }
        assertContains(settled.single().problem!!, "nothing is writing")
    }

    @Test
    fun `get waits for a copy into a file of full size, and downloads nothing`() = blocking {
        val file = put("model.gguf", model.copyOf(100_000).copyOf(model.size))
        launch(Dispatchers.IO) { copySlowly(file) }
        FileServer(model).use { server ->
            assertContentEquals(model, store.get(RemoteFile(server.url())).file.readBytes())
            assertEquals(0, server.requests.size)
        }
    }

    @Test
    fun `a model gets the mmproj that fits it, whatever the names say`() = blocking {
        Models.gemma.copyTo(File(folder.root, "gemma-e2b.gguf"))
        Models.otherMmproj.copyTo(File(folder.root, "mmproj-gemma-e2b.gguf"))
        assertEquals(listOf(null, null), store.list().map { it.mmproj })
        val fitting = Models.mmproj.copyTo(File(folder.root, "z.gguf"))
        val pairings = store.list().map { it.mmproj to it.isMmproj }
        assertEquals(listOf(fitting to false, null to true, null to true), pairings)
    }

    @Test
    fun `an import is checked, and replaces no whole file`() = blocking {
        var last = 0L
        val imported = store.import("a.gguf", model.size.toLong(), model::inputStream) { bytes, _ -> last = bytes }
        assertContentEquals(model, imported.readBytes())
        assertEquals(model.size.toLong(), last)
        val failing = object : InputStream() {
            override fun read(): Int = throw IOException("unplugged")
        }
        assertRefused<JuncoException.BadArgument>("already has") { store.import("a.gguf", null, model::inputStream) }
        assertRefused<JuncoException.Format>("cut off") {
            store.import("b.gguf", null, model.copyOf(5000)::inputStream)
        }
        assertRefused<JuncoException.Io>("unplugged") {
            store.import("b.gguf", null, { SequenceInputStream(model.inputStream(), failing) })
        }
        assertRefused<JuncoException.Io>("make room") { store.import("b.gguf", 1L shl 60, model::inputStream) }
        assertEquals(listOf("a.gguf"), folder.root.list()!!.toList())
    }

    @Test
    fun `no name reaches outside the store`() = blocking {
        val tooLong = "a".repeat(300) + ".gguf"
        for (name in listOf("../a.gguf", "a/b.gguf", "a\\b.gguf", "a\n.gguf", ".gguf", "a.txt", "", tooLong)) {
            assertRefused<JuncoException.BadArgument>("plain one") { store.import(name, null, model::inputStream) }
            assertRefused<JuncoException.BadArgument>("plain one") { RemoteFile("https://example.org/a.gguf", name) }
        }
        assertRefused<JuncoException.BadArgument>("list()") { store.delete("../a.gguf") }
        assertRefused<JuncoException.BadArgument>("web address") { RemoteFile("file:///models/a.gguf") }
        val pasted = RemoteFile(" https://example.org/a%2F..%2Fmy model é.gguf?download=true\n")
        assertEquals("my model é.gguf", pasted.name)
        val hosted = RemoteFile.huggingFace("a/b", "c d.gguf")
        assertEquals("https://huggingface.co/a/b/resolve/main/c%20d.gguf", hosted.url)
    }
}
