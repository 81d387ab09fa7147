// The echo server, in C++.
#include <weft.h>

#include <array>
#include <cstdint>
#include <iostream>
#include <system_error>

namespace
{

template <typename Result> Result checked(Result result)
{
	if (result < 0)
		throw std::system_error(static_cast<int>(-result), std::generic_category());
	return result;
}

int echo(void *arg)
{
	int fd = static_cast<int>(reinterpret_cast<std::intptr_t>(arg));
	std::array<char, 4096> buffer;

	try {
		while (ssize_t length =
			       checked(weft_read(fd, buffer.data(), buffer.size(), WEFT_FOREVER)))
			checked(weft_write(fd, buffer.data(), length, nullptr, WEFT_FOREVER));
	} catch (const std::system_error &error) {
		std::cerr << error.what() << '\n';
	}
	return weft_close(fd);
}

int serve(void *address)
{
	try {
		int listener = checked(weft_listen(static_cast<char *>(address)));

		for (;;) {
			std::intptr_t fd = checked(weft_accept(listener, WEFT_FOREVER));

			checked(weft_go(echo, reinterpret_cast<void *>(fd)));
		}
	} catch (const std::system_error &error) {
		std::cerr << error.what() << '\n';
		return 1;
	}
}

} // namespace

int main(int argc, char **argv)
{
	return argc != 2 || weft_run(nullptr, serve, argv[1]);
}
