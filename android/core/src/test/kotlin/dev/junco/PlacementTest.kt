package dev.junco

import dev.junco.internal.Platform.Visibility
import dev.junco.internal.directBuffer
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import dev.junco.testing.chirp
import kotlinx.coroutines.flow.onEach
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.io.File
import java.util.logging.Level
import java.util.logging.LogRecord
import java.util.logging.Logger
import java.util.logging.StreamHandler
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertNotEquals
import kotlin.test.assertTrue

/** The GPU is whatever Vulkan driver the machine has, such as lavapipe. */
class PlacementTest {
    @get:Rule val folder = TemporaryFolder()

    private val cache by lazy { File(folder.root, "cache é") }

    /** A folder whose Vulkan loader cannot be loaded. */
    private val broken by lazy {
        val libraries = folder.newFolder()
        File(libraries, "libvulkan.so.1").writeText("not a library")
        listOf("/nowhere", libraries.path)
    }

    private fun config(
        backend: Backend,
        placement: String? = null,
        strict: Boolean = false,
        libraryDirs: List<String> = emptyList(),
    ) = EngineConfig(
        modelPath = Models.tiny.path,
        threads = 2,
        backend = backend,
        placement = placement,
        strict = strict,
        libraryDirs = libraryDirs,
        cacheDir = cache.path,
    )

    private suspend fun Engine.run(): FloatArray = createConversation().use {
        it.prefill(IntArray(20) { i -> 60 + i })
        it.decode(97)
        it.logits()
    }

    @Test
    fun `the profile has what ran while it was on`() = withEngine { engine ->
        engine.run()
        assertEquals(emptyList(), engine.profile())
        engine.setProfiling(true)
        engine.run()
        engine.setProfiling(false)
        val rows = engine.profile()
        val (decode, prefill) = rows.filter { it.operation == "ffn_gate+ffn_up" }.partition { it.phase == Phase.DECODE }
        assertTrue(decode.isNotEmpty() && decode.all { it.time.isPositive() && it.weightBytes > 0 }, "$rows")
        assertTrue(prefill.sumOf { it.macs } > decode.sumOf { it.macs }, "$rows")
        engine.run()
        assertEquals(rows, engine.profile())
        engine.setProfiling(true)
        assertEquals(emptyList(), engine.profile())
    }

    @Test
    fun `the CPU is the default, and there are rows only for what has run`() = withEngine { engine ->
        assertEquals(emptyList(), engine.placement())
        assertContains(assertFailsWith<AssertionError> { engine.assertRanOn(Backend.CPU) }.message!!, "has not run")
        engine.run()
        engine.assertRanOn(Backend.CPU)
        val rows = engine.placement()
        assertEquals(setOf(Part.PROJECTIONS, Part.ATTENTION, Part.MLP, Part.HEAD), rows.map { it.part }.toSet())
        assertEquals(
            mapOf(Phase.PREFILL to 20L, Phase.DECODE to 1L),
            rows.filter { it.part == Part.MLP }.associate { it.phase to it.tokens },
        )
        for (row in rows) {
            assertEquals(engine.info.cpuTier, row.deviceName)
            assertTrue(row.layers > 0 && row.time.isPositive() && row.copiedBytes == 0L, "$row")
            assertTrue(!row.isFallback && row.passedOver.isEmpty(), "$row")
            assertContains(engine.diagnostics(), "placement: ${row.summary}")
        }
        assertFailsWith<AssertionError> { engine.assertRanOn(Backend.CPU, Part.VISION) }
        assertRefused<JuncoException.BadArgument>("name a device") { engine.assertRanOn(Backend.AUTO) }
    }

    @Test
    fun `the GPU agrees with the CPU, and its verdict is kept`() = blocking {
        val expected = open().use { it.run() }
        open(config(Backend.GPU, strict = true)).use { engine ->
            assertNear(expected, engine.run())
            engine.assertRanOn(Backend.GPU)
            engine.assertRanOn(Backend.NPU then Backend.GPU)
            assertTrue(engine.placement().sumOf { it.submissions } > 0)
            val failure = assertFailsWith<AssertionError> { engine.assertRanOn(Backend.CPU) }
            assertContains(failure.message!!, "decode.mlp ran on gpu")
        }
        assertTrue(cache.list()!!.isNotEmpty())
    }

    @Test
    fun `a reply on the GPU finishes while the app is cached, and the next is on the GPU again`() =
        withEngine(config(Backend.GPU)) { engine ->
            fun tokensOn(device: Backend) = engine.placement().filter { it.device == device }.sumOf { it.tokens }
            val conversation = engine.createConversation()
            var isHidden = false
            val reply = conversation.sendMessageAsync("a", tokens(300)).onEach {
                if (!isHidden) engine.loaded.governor.onVisibility(Visibility.CACHED)
                isHidden = true
            }
            assertEquals(300, reply.ids().size)
            eventually { engine.journal.read().any { "cached: " in it } }
            val onGpu = tokensOn(Backend.GPU)
            val onCpu = tokensOn(Backend.CPU)
            conversation.sendMessage("b", tokens(2))
            assertTrue(tokensOn(Backend.GPU) > onGpu && tokensOn(Backend.CPU) == onCpu, engine.diagnostics())
        }

    @Test
    fun `an override wins over the back end`() = withEngine(config(Backend.GPU, "decode=cpu,mlp=cpu")) { engine ->
        engine.run()
        assertEquals("gpu", engine.info.device)
        engine.assertRanOn(Backend.CPU, phase = Phase.DECODE)
        engine.assertRanOn(Backend.CPU, Part.MLP)
        engine.assertRanOn(Backend.GPU, Part.ATTENTION, Phase.PREFILL)
        assertFailsWith<AssertionError> { engine.assertRanOn(Backend.GPU, Part.ATTENTION) }
        assertFalse(engine.placement().any { it.isFallback })
    }

    @Test
    fun `each encoder has a back end of its own`() = blocking {
        val image = Content.ImagePixels(directBuffer(4), 1, 1, maxTokens = 70)
        val media = Contents.of(image, Content.AudioPcm(chirp(4000)))
        suspend fun fallbacks(text: Backend, vision: Backend, audio: Backend): Set<Part> {
            val config = EngineConfig(
                modelPath = Models.gemma.path,
                mmprojPath = Models.mmproj.path,
                backend = text,
                visionBackend = vision,
                audioBackend = audio,
                cacheDir = cache.path,
            )
            return open(config).use { engine ->
                engine.createConversation().sendMessage(media, tokens(1))
                engine.assertRanOn(Backend.CPU, Part.VISION)
                engine.assertRanOn(Backend.CPU, Part.AUDIO)
                engine.placement().filter { it.isFallback }.map { it.part }.toSet()
            }
        }
        assertEquals(setOf(Part.VISION), fallbacks(Backend.CPU, Backend.NPU, Backend.CPU))
        assertEquals(setOf(Part.AUDIO), fallbacks(Backend.CPU, Backend.CPU, Backend.NPU))
        assertEquals(setOf(Part.PROJECTIONS, Part.MLP), fallbacks(Backend.NPU, Backend.CPU, Backend.CPU))
    }

    @Test
    fun `a fallback names each device that it passed over, and is a warning once`() = blocking {
        val warnings = mutableListOf<String>()
        val logger = Logger.getLogger("dev.junco")
        val handler = object : StreamHandler() {
            override fun publish(record: LogRecord) {
                if (record.level == Level.WARNING) warnings += record.message
            }
        }
        logger.addHandler(handler)
        try {
            open(config(Backend.NPU then Backend.GPU, libraryDirs = broken)).use { engine ->
                repeat(2) { engine.run() }
                val rows = engine.placement()
                engine.assertRanOn(Backend.CPU)
                for (row in rows) {
                    assertTrue(row.isFallback)
                    val suitsNpu = row.phase == Phase.PREFILL && row.part in setOf(Part.PROJECTIONS, Part.MLP)
                    val routes = if (suitsNpu) listOf(Backend.QNN, Backend.LITERT, Backend.NNAPI) else emptyList()
                    assertEquals(routes + Backend.GPU, row.passedOver.map { it.device })
                    if (suitsNpu) assertContains(row.passedOver.first().reason, "onnxruntime")
                    assertContains(row.passedOver.last().reason, broken.last())
                }
                assertEquals(rows.map { "${it.phase}.${it.part}" }, warnings.map { it.substringBefore(' ') })
            }
        } finally {
            logger.removeHandler(handler)
        }
    }

    @Test
    fun `what is chosen automatically is no fallback`() = withEngine(config(Backend.AUTO, libraryDirs = broken)) {
        it.run()
        it.assertRanOn(Backend.CPU)
        assertTrue(it.placement().all { row -> !row.isFallback && row.passedOver.isNotEmpty() })
    }

    @Test
    fun `strict mode fails as the engine is initialized`() = blocking {
        Engine(config(Backend.GPU, strict = true, libraryDirs = broken)).use { engine ->
            assertRefused<JuncoException.Placement>("libvulkan.so.1") { engine.initialize() }
        }
    }

    @Test
    fun `wrong chains, placements and folders are refused`() = blocking {
        assertEquals("npu,gpu,cpu", "${Backend.NPU then Backend.GPU then Backend.CPU}")
        assertEquals(Backend.NPU then Backend.GPU, Backend.NPU then Backend.GPU)
        assertNotEquals(Backend.NPU then Backend.GPU, Backend.GPU then Backend.NPU)
        assertRefused<JuncoException.BadArgument>("CPU last") { Backend.CPU then Backend.GPU }
        assertRefused<JuncoException.BadArgument>("once") { Backend.GPU then (Backend.NPU then Backend.GPU) }
        assertRefused<JuncoException.BadArgument>("AUTO alone") { Backend.GPU then Backend.AUTO }
        assertRefused<JuncoException.BadArgument>("AUTO alone") { Backend.AUTO then Backend.CPU }
        assertRefused<JuncoException.BadArgument>("what to place") { open(config(Backend.CPU, "gpu,mlp=cpu")) }
        assertRefused<JuncoException.BadArgument>("\"tpu\"") { open(config(Backend.CPU, "mlp=tpu")) }
        assertRefused<JuncoException.BadArgument>("empty") { open(config(Backend.CPU, libraryDirs = listOf(""))) }
        assertRefused<JuncoException.Limit>("33") { open(config(Backend.CPU, libraryDirs = List(33) { "/a" })) }
        assertRefused<JuncoException.Limit>("33") { Engine.survey(List(33) { "/a" }) }
    }

    @Test
    fun `a survey tells what is there, and why the rest is not`() = blocking {
        val findings = Engine.survey()
        val devices = findings.filter { it.kind == "device" }.associate { it.name to it.isPresent }
        assertEquals(setOf("cpu", "gpu"), devices.filterValues { it }.keys)
        assertTrue(devices.keys.containsAll(listOf("qnn", "litert", "nnapi")))
        assertTrue(findings.any { it.kind == "kernels" && it.isPresent })
        val gpu = Engine.survey(broken).single { it.name == "gpu" }
        assertFalse(gpu.isPresent)
        assertContains(gpu.detail, broken.last())
    }
}
