pluginManagement {
    repositories {
        mavenCentral()
        google()
    }
}

dependencyResolutionManagement {
    repositories {
        mavenCentral()
        google()
    }
}

rootProject.name = "junco"
include("core", "desktop", "library", "app")

// The add-on with Google's library, which is fetched and so not built by default.
if (providers.gradleProperty("litertlm").isPresent) include("litertlm")
