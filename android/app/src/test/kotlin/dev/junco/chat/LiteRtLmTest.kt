package dev.junco.chat

import dev.junco.android.Junco
import dev.junco.testing.Models
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals

class LiteRtLmTest : AppTestBase() {
    @Test
    fun `a litertlm model chats and is timed`() {
        Junco.install(application)
        application.applicationInfo.nativeLibraryDir = Models.liteRtLm.path
        launchWith(Models.toy("thinker") to "thinker.litertlm")
        ask("Hello")
        assertEquals("Olé!", awaitAnswer().answer)
        see("B · CPU")
        state.benchmark.start()
        await("the result") { !state.benchmark.isRunning }
        assertContains(state.benchmark.result?.text ?: state.benchmark.problem!!, "CPU: LiteRT-LM")
    }
}
