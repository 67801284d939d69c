package dev.junco.store

import dev.junco.JuncoException

/**
 * A published model with a short name, from the list that `junco pull` and `junco push` use too.
 *
 * @property name Such as "gemma4:e2b".
 * @property gigabytes About what its files take together.
 * @property note A few words on what it is for.
 */
public class ModelAlias private constructor(fields: List<String>) {
    public val name: String = fields[0]
    public val title: String = fields[1]
    public val gigabytes: Double = fields[2].toDouble()
    public val note: String = fields[3]
    public val model: RemoteFile = RemoteFile.huggingFace(fields[4], fields[5])
    public val mmproj: RemoteFile? = if (fields[6] == "-") null else RemoteFile.huggingFace(fields[4], fields[6])
    public val files: List<RemoteFile> = listOfNotNull(model, mmproj)

    override fun toString(): String = name

    public companion object {
        /** The path is absolute because R8 may move this class to another package. */
        @JvmStatic
        public val all: List<ModelAlias> by lazy {
            val list = ModelAlias::class.java.getResourceAsStream("/dev/junco/store/aliases.tsv")
                ?: throw JuncoException.BadState("the app lacks dev/junco/store/aliases.tsv; do not exclude it")
            list.reader().readLines().filter { it.isNotEmpty() && it[0] != '#' }.map { ModelAlias(it.split('\t')) }
        }

        @JvmStatic
        public fun named(name: String): ModelAlias = all.find { it.name.equals(name.trim(), ignoreCase = true) }
            ?: throw JuncoException.BadArgument("'${name.take(200)}' is not an alias; use one of ${all.joinToString()}")
    }
}
