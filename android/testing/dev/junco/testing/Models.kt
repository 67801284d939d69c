package dev.junco.testing

import java.io.File
import java.nio.file.Files

/** Models for the tests of every module, from the ordinary build and the cache. */
object Models {
    val checkout = File(System.getProperty("junco.checkout")!!)
    private val folder = Files.createTempDirectory("junco-models").toFile().apply { deleteOnExit() }

    /** Real weights. */
    val smolLm by lazy { asset("smollm2-Q8_0") }

    /** Random weights, a token for each byte, a thinking switch and a context of 1024. */
    val tiny by lazy { write("qwen35", "tiny é 😀.gguf") }
    val gemma by lazy { write("gemma4", "gemma.gguf") }
    val mmproj by lazy { write("mmproj", "mmproj.gguf") }
    val otherMmproj by lazy { write("mmproj-other", "other.gguf") }

    /** Qwen3.5 and Gemma 4 with random weights, whose templates have tools. */
    val callers by lazy { listOf("qwen35", "gemma4").map { write(it, "caller-$it.gguf", kind = "tools") } }

    /** The folder with Google's library, and models of a dozen operations that it runs. */
    val liteRtLm by lazy { asset("library", "litertlm_assets.py") }
    private val toys by lazy { asset("toys", "litertlm_assets.py") }

    fun toy(name: String) = File(toys, "$name.litertlm")

    fun asset(name: String, tool: String = "assets.py"): File {
        val python = System.getenv("JUNCO_PYTHON") ?: "${System.getProperty("user.home")}/.cache/junco/venv/bin/python"
        return File(run(python, "$checkout/tools/$tool", name).decodeToString().trim())
    }

    fun run(vararg command: String): ByteArray {
        val process = ProcessBuilder(*command).redirectError(ProcessBuilder.Redirect.INHERIT).start()
        process.outputStream.close()
        val output = process.inputStream.readBytes()
        check(process.waitFor() == 0) { "${command.toList()} failed" }
        return output
    }

    private fun write(architecture: String, name: String, kind: String = "quantised") = File(folder, name).apply {
        run("$checkout/build/tests/write_tiny_model", architecture, kind, path)
        deleteOnExit()
    }
}
