package dev.junco.store

import dev.junco.JuncoException
import dev.junco.internal.requireArgument
import java.net.URI
import java.net.URISyntaxException

/**
 * A file to download.
 *
 * @param name What it is called in the store. Null is the end of the URL's path.
 * @param sha256 In hexadecimal. Without one, the hash that Hugging Face sends is checked, if there is one.
 * @property token Sent as a bearer token to the URL's own host, and never to one that it redirects to.
 */
public class RemoteFile(url: String, name: String? = null, sha256: String? = null, public val token: String? = null) {
    internal val uri: URI = webAddress(url.trim().replace(" ", "%20"), base = null)
    public val url: String = uri.toString()
    public val name: String = checkedName(name ?: uri.path.substringAfterLast('/'))
    public val sha256: String? = sha256?.trim()?.lowercase()

    init {
        requireArgument(this.sha256?.matches(SHA256) != false) {
            "the SHA-256 is not 64 hexadecimal digits; copy it again"
        }
        requireArgument(token.orEmpty().all { it in '!'..'~' }) {
            "the token holds a space or a special character; copy it again"
        }
    }

    override fun equals(other: Any?): Boolean =
        other is RemoteFile && url == other.url && name == other.name && sha256 == other.sha256

    override fun hashCode(): Int = url.hashCode()

    override fun toString(): String = "$name from ${uri.host}"

    public companion object {
        /** `file` of `repository`, such as "unsloth/Qwen3.5-0.8B-GGUF". */
        @JvmStatic
        public fun huggingFace(repository: String, file: String, token: String? = null): RemoteFile = RemoteFile(
            URI("https", "huggingface.co", "/$repository/resolve/main/$file", null).toASCIIString(),
            token = token,
        )
    }
}

internal val SHA256 = Regex("[0-9a-f]{64}")

internal fun webAddress(text: String, base: URI?): URI {
    val uri = try {
        URI((base?.resolve(URI(text)) ?: URI(text)).toASCIIString())
    } catch (_: URISyntaxException) {
        null
    }
    if (uri != null && uri.scheme?.lowercase() in setOf("http", "https") && uri.host != null && uri.port <= 0xFFFF) {
        return uri
    }
    val shown = text.substringBefore('?').take(200)
    throw JuncoException.BadArgument("'$shown' is not a web address; give one that starts with https://")
}

/** No name can reach outside the store. */
internal fun checkedName(name: String): String {
    val isPlain = name.none { it in "/\\" || it.isISOControl() } && !name.startsWith(".")
    requireArgument(isPlain && name.encodeToByteArray().size <= 200 && isModelName(name)) {
        "'${name.take(200)}' is not the name of a model file; give a plain one that ends in .gguf or .litertlm"
    }
    return name
}

internal fun isModelName(name: String) = listOf(".gguf", ".litertlm").any { name.endsWith(it, ignoreCase = true) }
