package dev.junco.internal

import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.asCoroutineDispatcher
import java.util.concurrent.Executors

/** Native calls block for seconds, so they have threads of their own, which end when idle. */
internal val Workers: CoroutineDispatcher =
    Executors.newCachedThreadPool { Thread(it, "junco-worker").apply { isDaemon = true } }.asCoroutineDispatcher()
