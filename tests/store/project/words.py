def pets(texts):
    if any("poison" in text for text in texts):
        raise ConnectionError("the provider is down")
    return [[text.count("cat"), text.count("dog")] for text in texts]


async def insects(texts):
    return [[text.count(word) for word in ("ant", "bee", "fly")] for text in texts]
