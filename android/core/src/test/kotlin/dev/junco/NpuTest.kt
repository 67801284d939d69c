package dev.junco

import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNotNull
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** The NPU is the fake NNAPI of tests/npu. */
class NpuTest {
    @get:Rule val folder = TemporaryFolder()

    private fun config(preload: Boolean = true, hasNpu: Boolean = true, npu: NpuConfig = NpuConfig(chunkTokens = 8)) =
        EngineConfig(
            modelPath = Models.tiny.path,
            backend = Backend.NPU,
            strict = true,
            preload = preload,
            libraryDirs = if (hasNpu) listOf("${Models.checkout}/build/tests/npu") else emptyList(),
            cacheDir = File(folder.root, "cache é").path,
            npu = npu,
        )

    @Test
    fun `what is compiled ahead is loaded at the next start, and reads the prompt`() = blocking {
        val shares = mutableListOf<Float>()
        open(config(preload = false)).use {
            it.compile(shares::add)
            assertEquals(listOf(6, 0), it.npu().run { listOf(compiledGraphs, layers) })
        }
        assertEquals(List(6) { (it + 1) / 6f }, shares)
        open(config()).use { engine ->
            assertEquals(listOf(0, 6, 2), engine.npu().run { listOf(compiledGraphs, cachedGraphs, layers) })
            val plan = assertNotNull(engine.plan().npu)
            assertEquals(listOf(2, 2), listOf(plan.layers, plan.wantedLayers))
            assertEquals(engine.npu().heldBytes, plan.heldBytes)
            engine.createConversation().use { it.prefill(IntArray(20) { i -> 60 + i }) }
            engine.assertRanOn(Backend.NPU, Part.MLP, Phase.PREFILL)
            engine.assertRanOn(Backend.NNAPI, Part.PROJECTIONS, Phase.PREFILL)
            assertFailsWith<AssertionError> { engine.assertRanOn(Backend.QNN, Part.MLP) }
            val row = engine.placement().single { it.part == Part.MLP }
            assertEquals(listOf(Backend.QNN, Backend.LITERT), row.passedOver.map { it.device })
            assertEquals("", row.note)
            assertEquals(4, row.submissions, "three chunks in the first layer, and one token in the last")
        }
    }

    @Test
    fun `graphs are exported, and what cannot be done is refused`() = blocking {
        val out = File(folder.root, "graphs 😀")
        open(config(preload = false, hasNpu = false)).use { engine ->
            assertEquals(2, engine.export(Part.MLP, GraphFormat.ONNX, out.path))
            assertEquals(4, engine.export(Part.ATTENTION, GraphFormat.TFLITE, out.path))
            assertContains(out.list()!!, "blk.1.attn_q.tflite")
            assertRefused<JuncoException.BadArgument>("attention or mlp") {
                engine.export(Part.HEAD, GraphFormat.ONNX, out.path)
            }
            assertRefused<JuncoException.Placement>("libonnxruntime") { engine.compile() }
            assertNull(engine.plan().npu)
        }
        assertRefused<JuncoException.Limit>("at most 512") { open(config(npu = NpuConfig(chunkTokens = 513))) }
        assertRefused<JuncoException.BadArgument>("once") { Backend.NPU then Backend.LITERT }
        assertTrue(Backend.QNN in Backend.NPU && Backend.NPU !in Backend.QNN)
    }
}
