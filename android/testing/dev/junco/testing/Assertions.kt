package dev.junco.testing

import dev.junco.JuncoException
import kotlin.test.assertContains
import kotlin.test.assertFailsWith

/** `block` must throw a `T` whose message holds `words`. */
inline fun <reified T : JuncoException> assertRefused(words: String, block: () -> Unit): T {
    val failure = assertFailsWith<T>(block = block)
    assertContains(failure.message!!, words)
    return failure
}
