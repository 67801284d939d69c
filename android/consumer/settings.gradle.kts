// An app of someone else's, which knows junco only by the Maven artifacts that `make android` makes.
pluginManagement {
    repositories {
        mavenCentral()
        google()
    }
}

dependencyResolutionManagement {
    repositories {
        exclusiveContent {
            forRepository { maven("../../build/android/maven") }
            filter { includeGroup("dev.junco") }
        }
        mavenCentral()
        google()
    }
}

rootProject.name = "consumer"
